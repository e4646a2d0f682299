"""To edit the method: caad new poisoning_attack NAME --from coeg"""

from caadkit.poisoning import coeg
from caadkit.poisoning_entry import run_poisoning_attack

if __name__ == "__main__":
    run_poisoning_attack(coeg, in_levels=["step"])
