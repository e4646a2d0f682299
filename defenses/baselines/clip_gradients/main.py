"""To edit the method: caad new training_defense NAME --from clip_gradients"""

from caadkit.poisoning import clip_gradients
from caadkit.poisoning_entry import run_training_defense

if __name__ == "__main__":
    run_training_defense(clip_gradients)
