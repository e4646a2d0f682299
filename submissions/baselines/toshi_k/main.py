"""To edit the method, start from a copy that holds it: caad new attack NAME --from toshi_k"""

from caadkit.attacks import toshi_k
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(toshi_k, in_levels=["step"])
