"""To edit the method: caad new poisoning_attack NAME --from label_flip"""

from caadkit.poisoning import label_flip
from caadkit.poisoning_entry import run_poisoning_attack

if __name__ == "__main__":
    run_poisoning_attack(label_flip)
