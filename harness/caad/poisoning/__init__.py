"""The contest at training time: attacks add samples, and defenses update a model with them."""
