"""To edit the method, start from a copy that holds it: caad new attack NAME --from nwsec"""

from caadkit.attacks import nwsec
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(nwsec, in_levels=["step", "noise"])
