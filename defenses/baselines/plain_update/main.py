"""To edit the method: caad new training_defense NAME --from plain_update"""

from caadkit.poisoning import plain_update
from caadkit.poisoning_entry import run_training_defense

if __name__ == "__main__":
    run_training_defense(plain_update)
