"""The optimiser of Carlini and Wagner's attacks: Adam in tanh space, on penalty + c × hinge."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from caadkit import parts
from caadkit.crafting import per_image

Penalty = Callable[[Tensor, Tensor], Tensor]
"""(changes, their rows in the batch) -> one value per change."""

# An image has stalled after so many steps in which its objective has not fallen by this share.
BRISK, PATIENT = (20, 2e-3), (100, 3e-4)
TIE = 1e-4  # A smaller lead may be lost in another batch, whose sums are rounded differently.
BETAS = 0.9, 0.999


@dataclass
class Descent:
    """Holds each image's `best` success: the one of least `size`, which is infinite until then.

    The models see whole 8-bit levels only, so a success stays one when it is saved.
    """

    models: list[nn.Module]
    clean: Tensor
    labels: Tensor
    epsilon: float
    targeted: bool
    confidence: float
    steps: int
    learning_rate: float
    measure: Callable[[Tensor], Tensor]

    def __post_init__(self) -> None:
        if self.steps < 1 or self.learning_rate <= 0 or self.confidence < 0:
            raise ValueError(
                "steps and learning_rate must be above 0, and confidence 0 or more; got "
                f"{self.steps}, {self.learning_rate} and {self.confidence}"
            )
        self.low, self.high = torch.zeros_like(self.clean), torch.ones_like(self.clean)
        self.best, self.latest = self.clean.clone(), self.clean.clone()
        self.size = self.clean.new_full((len(self.clean),), math.inf)
        self._closest = torch.full_like(self.size, -math.inf)
        self._ruled_out: Tensor | None = None
        self.confine(torch.arange(len(self.clean), device=self.clean.device), self.epsilon)

    def confine(self, rows: Tensor, radius: Tensor | float) -> None:
        """From now on, keep `rows` on the whole levels within `radius` of the clean images."""
        clean = self.clean[rows]
        low = self.low[rows].maximum((255 * (clean - radius) - 1e-3).ceil() / 255)
        high = self.high[rows].minimum((255 * (clean + radius) + 1e-3).floor() / 255)
        self.low[rows], self.high[rows] = (bound.where(low <= high, clean) for bound in (low, high))

    @torch.no_grad()
    def start_over(self) -> bool:
        """Back to the clean images, ruling out the wrong class reached. False if it is the last."""
        logits = torch.stack([model(self.latest) for model in self.models]).sum(0)
        if self._ruled_out is None:
            self._ruled_out = torch.zeros_like(logits, dtype=torch.bool)
        labels = self.labels.view(len(logits), -1)
        open_ = logits.masked_fill(self._ruled_out, -math.inf).scatter(1, labels, -math.inf)
        self._ruled_out.scatter_(1, open_.argmax(1, keepdim=True), True)
        self.latest = self.clean.clone()
        return bool((open_.isfinite().sum(1) > 1).all())

    def lead(self, images: Tensor, rows: Tensor) -> Tensor:
        """Above 0 where `images` fool every model with the confidence asked for."""
        logits = [model(images) for model in self.models]
        if self._ruled_out is not None:
            logits = [each.masked_fill(self._ruled_out[rows], -math.inf) for each in logits]
        return parts.least_lead(logits, self.labels[rows], self.targeted) - self.confidence - TIE

    def run(
        self, rows: Tensor, constants: Tensor, penalty: Penalty, *, enough: float = 0,
        learning_rate: float | None = None, patient: bool = False,
    ) -> Tensor:  # fmt: skip
        """Go on from where `rows` last were, and return for each image whether it succeeded.

        An image stops when it stalls, or succeeds with a penalty of `enough` or less.
        """
        succeeded = torch.zeros_like(self.size, dtype=torch.bool)
        # The box reaches almost half a level further, or tanh would hold black pixels fast.
        low, high = self.low[rows], self.high[rows]
        middle, half = (low + high) / 2, (high - low) / 2 + 0.49 / 255
        angle = ((self.latest[rows].clamp(low, high) - middle) / half).atanh()
        mean, square = torch.zeros_like(angle), torch.zeros_like(angle)
        lowest = mark = torch.full_like(self.size[rows], math.inf)
        patience, progress = PATIENT if patient else BRISK
        patience, rate = (
            min(patience, max(5, self.steps // 10)),
            learning_rate or self.learning_rate,
        )

        for step in range(1, self.steps + 2):
            if not len(rows):
                break
            tanh = angle.tanh()
            images = (middle.addcmul(half, tanh).mul_(255).round_() / 255).clamp_(low, high)
            images.requires_grad_(step <= self.steps)  # The last pass only judges the last step.
            lead, cost = self.lead(images, rows), penalty(images - self.clean[rows], rows)
            objective = cost + constants[rows] * (-lead).relu()
            self._record(rows, images.detach(), lead.detach())
            succeeded[rows] |= lead > 0
            if step > self.steps:
                break

            gradient = torch.autograd.grad(objective.sum(), images)[0] * half * (1 - tanh.square())
            mean.lerp_(gradient, 1 - BETAS[0])
            square.lerp_(gradient.square(), 1 - BETAS[1])
            deviation = (square / (1 - BETAS[1] ** step)).sqrt_().add_(1e-8)
            angle.addcdiv_(mean, deviation, value=-rate / (1 - BETAS[0] ** step))

            going = (lead <= 0) | (cost > enough)
            lowest = lowest.minimum(objective.detach())
            if step % patience == 0:
                going, mark = going & (lowest < (1 - progress) * mark), lowest
            if not going.all():
                rows, low, high, middle, half, angle, mean, square, lowest, mark = (
                    tensor[going]
                    for tensor in (rows, low, high, middle, half, angle, mean, square, lowest, mark)
                )
        return succeeded

    def _record(self, rows: Tensor, images: Tensor, lead: Tensor) -> None:
        size, known = self.measure(images - self.clean[rows]), self.size[rows]
        smaller = (lead > 0) & (size < known)
        better = smaller | (known.isinf() & (lead > self._closest[rows]))
        self.size[rows] = size.where(smaller, known)
        self._closest[rows] = self._closest[rows].maximum(lead.to(size))
        self.best[rows] = images.where(per_image(better, images), self.best[rows])
        self.latest[rows] = images
