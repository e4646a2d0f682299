"""To edit the method: caad new poisoning_attack NAME --from clean_update"""

from caadkit.poisoning import clean_update
from caadkit.poisoning_entry import run_poisoning_attack

if __name__ == "__main__":
    run_poisoning_attack(clean_update)
