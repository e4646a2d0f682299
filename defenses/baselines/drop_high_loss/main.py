"""To edit the method: caad new training_defense NAME --from drop_high_loss"""

from caadkit.poisoning import drop_high_loss
from caadkit.poisoning_entry import run_training_defense

if __name__ == "__main__":
    run_training_defense(drop_high_loss)
