"""The referee: plays every attack against every defense and scores them."""
