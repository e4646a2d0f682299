"""To edit the method, start from a copy that holds it: caad new attack NAME --from mi_fgsm"""

from caadkit.attacks import mi_fgsm
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(mi_fgsm, in_levels=["step"])
