"""To edit the method, start from a copy that holds it: caad new attack NAME --from ni_fgsm"""

from caadkit.attacks import ni_fgsm
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(ni_fgsm, in_levels=["step"])
