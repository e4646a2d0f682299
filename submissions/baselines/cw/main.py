"""To edit the method, start from a copy that holds it: caad new attack NAME --from cw"""

from caadkit.attacks import cw
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(cw)
