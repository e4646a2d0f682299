"""Randomised smoothing (Cohen et al., 2019): the models vote on noisy copies of an image.

`sigma` and radii are in [0, 1] units. An image's draws depend on `seed` and its own pixels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from caadkit.crafting import Models, as_list, evaluating
from caadkit.hardware import batch_size
from caadkit.models import largest_side, probabilities
from caadkit.transforms import generators

ABSTAIN = -1


def votes(models: Models, images: Tensor, sigma: float, draws: int, seed: int = 0) -> Tensor:
    """How often each class wins among `draws` noisy copies, (N, classes)."""
    return _samples(models, images, sigma, [draws], seed)[0]


def predict(
    models: Models, images: Tensor, sigma: float, *,
    draws: int = 1000, alpha: float = 0.001, seed: int = 0,
) -> Tensor:  # fmt: skip
    """The smoothed classifier's class, or ABSTAIN. Another class comes with probability `alpha`."""
    from scipy.stats import binom  # Not in the entries' image, which only votes.

    _check_rate(alpha)
    counts, classes = votes(models, images, sigma, draws, seed).cpu().topk(2)
    best, second = counts.T.numpy()
    clear = torch.from_numpy(2 * binom.cdf(second, best + second, 0.5) <= alpha)
    return classes[:, 0].where(clear, ABSTAIN).to(images.device)


def certify(
    models: Models, images: Tensor, sigma: float, *,
    selection: int = 100, draws: int = 10_000, alpha: float = 0.001, seed: int = 0,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Classes, and the L2 radius within which each cannot change; or ABSTAIN and 0.

    A certificate is wrong with a probability of at most `alpha`. One sample selects the class and
    another estimates its share, which the selecting would otherwise flatter.
    """
    from scipy.stats import beta, norm

    _check_rate(alpha)
    selecting, estimating = _samples(models, images, sigma, [selection, draws], seed).cpu()
    classes = selecting.argmax(1)
    wins = estimating.gather(1, classes[:, None])[:, 0].numpy()
    least_share = beta.ppf(alpha, wins, draws - wins + 1)  # Clopper-Pearson; NaN without a win.
    sure = torch.from_numpy(least_share > 0.5)
    radii = torch.from_numpy(sigma * norm.ppf(least_share)).float()
    return classes.where(sure, ABSTAIN).to(images.device), radii.where(sure, 0).to(images.device)


def _check_rate(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha is {alpha}; it is a failure rate, between 0 and 1")


@torch.no_grad()
def _samples(
    models: Models, images: Tensor, sigma: float, sizes: Sequence[int], seed: int
) -> Tensor:
    """Independent counts of votes, (len(sizes), N, classes). The noise is never clamped."""
    if not sigma >= 0 or min(sizes) < 1:
        raise ValueError(f"sigma is {sigma} and draws {min(sizes)}; they need at least 0 and 1")
    ensemble = as_list(models)
    batch = batch_size(images.device, largest_side(ensemble, images.shape[2:]))
    if all(getattr(model, "channels", None) == 1 for model in ensemble):
        # They would average three noises to less than they were trained under. The grey image
        # moves no further than the coloured one, so a radius holds for both.
        images = images.mean(1, keepdim=True)

    def count(image: Tensor, generator: torch.Generator, size: int) -> Tensor:
        total = image.new_zeros((), dtype=torch.long)
        for first in range(0, size, batch):
            shape = min(batch, size - first), *image.shape
            noise = torch.randn(shape, generator=generator, device=image.device)
            beliefs = probabilities(ensemble, image + sigma * noise)
            total = total + beliefs.argmax(1).bincount(minlength=beliefs.shape[1])
        return total

    with evaluating(ensemble):
        if not len(images):
            return probabilities(ensemble, images).long().expand(len(sizes), -1, -1)
        pairs = zip(images, generators(images, seed), strict=True)
        return torch.stack([torch.stack([count(*pair, n) for n in sizes]) for pair in pairs], 1)
