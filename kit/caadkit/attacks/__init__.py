"""The baseline attacks as functions: `attack(models, images, labels, epsilon, targeted=False)`.

`models` is any `nn.Module` from [0, 1] images to logits, or a list of them. `epsilon`, steps and
noise are in [0, 1] units, and `labels` count from 0. The result is a new tensor of images.
"""

from caadkit.attacks.bim import bim
from caadkit.attacks.champion import champion
from caadkit.attacks.cw import cw
from caadkit.attacks.ensemble import ensemble
from caadkit.attacks.feature import feature
from caadkit.attacks.fgsm import fgsm
from caadkit.attacks.mi_fgsm import mi_fgsm
from caadkit.attacks.ni_fgsm import ni_fgsm
from caadkit.attacks.nwsec import nwsec
from caadkit.attacks.pgd import pgd
from caadkit.attacks.sangxia import sangxia
from caadkit.attacks.sparse import sparse
from caadkit.attacks.toshi_k import toshi_k

__all__ = [
    "bim",
    "champion",
    "cw",
    "ensemble",
    "feature",
    "fgsm",
    "mi_fgsm",
    "ni_fgsm",
    "nwsec",
    "pgd",
    "sangxia",
    "sparse",
    "toshi_k",
]
