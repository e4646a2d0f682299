"""The ways to train a model. The kit's `recipes` holds what each does."""

from enum import StrEnum


class Recipe(StrEnum):
    STANDARD = "standard"
    FGSM = "fgsm"
    BIM = "bim"
    PGD = "pgd"
    ALP = "alp"
    DENOISE = "denoise"
    NOISE = "noise"
