"""The attacks of `caad audit`. They only propose images: the referee has the defense judge them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from pyautoattack.autopgd_base import APGDAttack
from pyautoattack.square import SquareAttack
from torch import Tensor, nn

from caadkit import attacks, parts
from caadkit.hardware import SMALL_SIDE, batch_size
from caadkit.models import Classifier, largest_side
from caadkit.whitebox import PASSES, Exposed, View

Attempt = Callable[[Tensor, Tensor, float], Tensor]
"""(images, labels, epsilon) -> candidates."""

RESTARTS = 3
VERDICTS = 4  # A random defense counts as fooled once it errs on so many draws in a row.
# Steps of BIM and PGD, and passes of each model for the attack with no gradient.
SMALL_BUDGET, LARGE_BUDGET = (40, 1000), (10, 200)


class Auditor:
    """Attacks `defense`, a function from images to scores that calls `models`."""

    def __init__(
        self, defense: Callable[[Tensor], Tensor], models: Sequence[Classifier], images: Tensor, *,
        steps: int | None = None, queries: int | None = None,
    ) -> None:  # fmt: skip
        self._exposed = exposed = Exposed(defense, models, images)
        side = largest_side(models, images.shape[2:])
        usual_steps, passes = SMALL_BUDGET if side <= SMALL_SIDE else LARGE_BUDGET
        self._steps = steps or usual_steps
        self._queries = queries or math.ceil(passes / exposed.passes)
        held = len(models) * max(exposed.passes, PASSES // 2 if exposed.random else 1)
        self._batch = max(1, batch_size(images.device, side) // held)
        self.facts = {
            "random": exposed.random,
            "flow": exposed.flow,
            "steps": self._steps,
            "restarts": RESTARTS,
            "queries": self._queries,
        }

    def attack(self, name: str, images: Tensor, labels: Tensor, epsilon: float) -> Tensor:
        """8-bit images. `name` is fgsm, bim, pgd, adaptive or square.

        Each image gets the attack's attempts until one fools the defense, and keeps its best.
        """
        best, best_lead = images.clone(), self._lead(images, labels)
        for attempt, size in self._attempts(name, len(images)) if epsilon else ():
            (standing,) = (best_lead <= 0).nonzero(as_tuple=True)
            for rows in standing.split(size) if len(standing) else ():
                found = attempt(images[rows], labels[rows], epsilon).detach()
                found = (found.nan_to_num() * 255).round() / 255
                lead = self._lead(found, labels[rows])
                better = lead >= best_lead[rows]
                best[rows[better]], best_lead[rows[better]] = found[better], lead[better]
        return best

    def _lead(self, images: Tensor, labels: Tensor) -> Tensor:
        """Above 0 where the defense errs."""
        draws = range(VERDICTS if self._exposed.random else 1)
        return parts.least_lead([self._exposed.logits(images) for _ in draws], labels, False)

    def _attempts(self, name: str, count: int) -> Iterator[tuple[Attempt, int]]:
        """Each with the number of images that it can take at once."""
        plain, steps = _Model(partial(self._seen, View.PLAIN)), self._steps
        if name == "fgsm":
            yield partial(attacks.fgsm, plain), self._batch
        elif name == "bim":
            yield partial(attacks.bim, plain, steps=steps), self._batch
        elif name == "pgd":
            yield from [(partial(attacks.pgd, plain, steps=steps), self._batch)] * RESTARTS
        elif name == "square":
            yield self._square, count
        elif name == "adaptive":
            size = self._batch if self._exposed.takes_batches else 1
            ratio = "dlr" if self._exposed.classes > 2 else "ce"  # That loss needs a third class.
            plans = [(View.MODELS, "ce"), (View.BYPASS, ratio), (View.SCORES, ratio)]
            plans += [(View.BARE, "ce"), (View.BARE, ratio)]
            # Short runs first, which settle most images of a weak defense.
            for length in (math.ceil(steps / 2), math.ceil(2.5 * steps)):
                for view, loss in plans:
                    if view in self._exposed.views:
                        yield partial(self._apgd, view, loss, length), size
        else:
            raise ValueError(f"{name} is none of fgsm, bim, pgd, adaptive and square")

    def _seen(self, view: View, images: Tensor) -> Tensor:
        """With a zero gradient where the defense gives none, or none that is a number."""
        zero = 0 * images.flatten(1)[:, :1]
        if view not in self._exposed.views:
            return zero.expand(-1, self._exposed.classes)
        if images.requires_grad:
            images = images.clone()
            images.register_hook(lambda gradient: gradient.nan_to_num())
        return self._exposed.seen(view, images) + zero

    def _apgd(
        self, view: View, loss: str, steps: int, images: Tensor, labels: Tensor, epsilon: float
    ) -> Tensor:
        apgd = APGDAttack(partial(self._seen, view), n_iter=steps, eps=epsilon, loss=loss)
        found: Tensor = apgd.perturb(images.contiguous(), labels, best_loss=True)
        return found

    def _square(self, images: Tensor, labels: Tensor, epsilon: float) -> Tensor:
        # In a grey image, squares whose channels disagree would mostly cancel out.
        grey = bool((images == images[:, :1]).all())
        square = SquareAttack(
            lambda point: self._exposed.logits(point.expand(-1, *images.shape[1:])),
            n_queries=self._queries, eps=epsilon, seed=int(torch.randint(1 << 31, ())),
        )  # fmt: skip
        found: Tensor = square.perturb((images[:, :1] if grey else images).contiguous(), labels)
        return found.expand_as(images)


class _Model(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function
