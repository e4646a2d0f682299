"""To edit the method, start from a copy that holds it: caad new attack NAME --from feature"""

from caadkit.attacks import feature
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(feature, in_levels=["step"])
