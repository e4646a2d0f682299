"""To edit the method, start from a copy that holds it: caad new attack NAME --from sparse"""

from caadkit.attacks import sparse
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(sparse)
