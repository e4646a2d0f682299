"""The referee: plays every attack against every defense and scores them."""

from caad.api import run
from caad.errors import CaadError
from caad.results import Results, load

__all__ = ["CaadError", "Results", "load", "run"]
