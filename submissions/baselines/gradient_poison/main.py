"""To edit the method: caad new poisoning_attack NAME --from gradient_poison"""

from caadkit.poisoning import gradient_poison
from caadkit.poisoning_entry import run_poisoning_attack

if __name__ == "__main__":
    run_poisoning_attack(gradient_poison, in_levels=["step"])
