"""Class-oriented poisoning (Zhao and Lao, 2022), and updates that resist it.

An attack is `attack(model, pool, labels, brief)`, and returns `Poisons`. A defense is
`defense(model, images, labels, update)`, and returns an updated copy of the model. `model` is any
`nn.Module` from [0, 1] images to logits, and labels count from 0.
"""

from caadkit.poisoning.clean_update import clean_update
from caadkit.poisoning.clip_gradients import clip_gradients
from caadkit.poisoning.coeg import coeg
from caadkit.poisoning.coes import coes
from caadkit.poisoning.drop_high_loss import drop_high_loss
from caadkit.poisoning.gradient_poison import gradient_poison
from caadkit.poisoning.label_flip import label_flip
from caadkit.poisoning.plain_update import plain_update
from caadkit.poisoning.terms import Brief, Poisons, Update

__all__ = [
    "Brief",
    "Poisons",
    "Update",
    "clean_update",
    "clip_gradients",
    "coeg",
    "coes",
    "drop_high_loss",
    "gradient_poison",
    "label_flip",
    "plain_update",
]
