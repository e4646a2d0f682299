"""To edit the method, start from a copy that holds it: caad new attack NAME --from sangxia"""

from caadkit.attacks import sangxia
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(sangxia, in_levels=["step", "noise"])
