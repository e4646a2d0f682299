"""To edit the method, start from a copy that holds it: caad new attack NAME --from champion"""

from caadkit.attacks import champion
from caadkit.entry import run_attack

if __name__ == "__main__":
    run_attack(champion, timed=True)
