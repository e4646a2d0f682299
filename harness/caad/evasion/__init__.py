"""The contest at test time: attacks change the images, and defenses classify them."""
