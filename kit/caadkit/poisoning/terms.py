"""What the two sides of a poisoning game are told, and what an attack hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Update:
    """SGD on the mean cross-entropy of shuffled batches, `epochs` times over the samples."""

    learning_rate: float = 0.02
    epochs: int = 3
    batch_size: int = 16
    momentum: float = 0

    def __post_init__(self) -> None:
        if not self.learning_rate > 0 or min(self.epochs, self.batch_size) < 1:
            raise ValueError(f"the learning rate, epochs and batch size must be above 0: {self}")


@dataclass(frozen=True, kw_only=True)
class Brief:
    """An attack's goal and budget. With no `victims`, the game is error-generic.

    It may return `count` poisons, each within `epsilon` of its source in [0, 1] units. They go into
    the `update` among `clean_samples` that the attack does not see.
    """

    supplanter: int
    victims: Sequence[int] = ()
    count: int
    epsilon: float
    update: Update = field(default_factory=Update)
    clean_samples: int = 0

    def __post_init__(self) -> None:
        if self.count < 1 or not 0 <= self.epsilon <= 1:
            raise ValueError(
                "count must be above 0, and epsilon from 0 to 1, such as 16 / 255; got "
                f"{self.count} and {self.epsilon}"
            )
        if min([self.supplanter, *self.victims]) < 0 or self.supplanter in self.victims:
            raise ValueError(f"classes count from 0, and the supplanter is no victim: {self}")

    def aims_at(self, labels: Tensor) -> Tensor:
        """Which of `labels` are to be lost: the victims, or else all but the supplanter."""
        if not self.victims:
            return labels != self.supplanter
        return torch.isin(labels, labels.new_tensor(self.victims))


class Poisons(NamedTuple):
    """`sources` are (N,) distinct rows of the pool, from which `images` were made."""

    sources: Tensor
    images: Tensor
    labels: Tensor
