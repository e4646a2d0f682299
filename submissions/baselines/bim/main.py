"""To edit the method, start from a copy that holds it: caad new attack NAME --from bim"""

from caadkit.attacks import bim
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(bim, in_levels=["step"])
