"""To edit the method, start from a copy that holds it: caad new attack NAME --from ensemble"""

from caadkit.attacks import ensemble
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(ensemble, in_levels=["step"])
