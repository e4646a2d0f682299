"""To edit the method: caad new poisoning_attack NAME --from coes"""

from caadkit.poisoning import coes
from caadkit.poisoning_entry import run_poisoning_attack

if __name__ == "__main__":
    run_poisoning_attack(coes, in_levels=["step"])
