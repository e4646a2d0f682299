"""To edit the method, start from a copy that holds it: caad new attack NAME --from pgd"""

from caadkit.attacks import pgd
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(pgd, in_levels=["step"])
