"""The training recipes. Each is the loss of one batch; `training` has the loop that they share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from caadkit import attacks, parts

PAIRING = 0.1


@dataclass(frozen=True)
class Threat:
    """What a recipe trains against. `epsilon` and `sigma` are in [0, 1] units."""

    epsilon: float
    steps: int
    sigma: float
    dtype: torch.dtype = torch.float32

    def craft(
        self, attack: Callable[..., Tensor], model: nn.Module, images: Tensor, labels: Tensor,
        **settings: float,
    ) -> Tensor:  # fmt: skip
        """Only the gradient's sign is used, so crafting may take the quicker number format."""
        learning = [
            weight.requires_grad_(False) for weight in model.parameters() if weight.requires_grad
        ]
        try:
            with torch.autocast(images.device.type, self.dtype, self.dtype != torch.float32):
                return attack(model, images, labels, self.epsilon, **settings)
        finally:
            for weight in learning:
                weight.requires_grad_()


Recipe = Callable[[nn.Module, Tensor, Tensor, Threat], Tensor]


def standard(model: nn.Module, images: Tensor, labels: Tensor, threat: Threat) -> Tensor:
    return F.cross_entropy(model(images), labels)


def fgsm(model: nn.Module, images: Tensor, labels: Tensor, threat: Threat) -> Tensor:
    """Half of the batch takes one step. From a random start (Wong et al., 2020), or the network
    would learn to mislead that one step."""
    half = len(images) // 2
    crafted = threat.craft(
        attacks.pgd, model, images[half:], labels[half:], steps=1, step=1.25 * threat.epsilon
    )
    return standard(model, torch.cat([images[:half], crafted]), labels, threat)


def bim(model: nn.Module, images: Tensor, labels: Tensor, threat: Threat) -> Tensor:
    """Half of the batch stays clean (Kurakin et al., 2017)."""
    half = len(images) // 2
    crafted = threat.craft(attacks.bim, model, images[half:], labels[half:], steps=threat.steps)
    return standard(model, torch.cat([images[:half], crafted]), labels, threat)


def pgd(model: nn.Module, images: Tensor, labels: Tensor, threat: Threat) -> Tensor:
    """Adversarial examples only (Madry et al., 2018)."""
    crafted = threat.craft(attacks.pgd, model, images, labels, steps=threat.steps)
    return standard(model, crafted, labels, threat)


def alp(model: nn.Module, images: Tensor, labels: Tensor, threat: Threat) -> Tensor:
    """Adversarial logit pairing (Kannan et al., 2018): PGD, and the two logits drawn together."""
    crafted = threat.craft(attacks.pgd, model, images, labels, steps=threat.steps)
    clean, attacked = model(torch.cat([images, crafted])).chunk(2)
    return F.cross_entropy(attacked, labels) + PAIRING * F.mse_loss(attacked, clean)


def noise(model: nn.Module, images: Tensor, labels: Tensor, threat: Threat) -> Tensor:
    """For randomised smoothing, which does not clamp its noise either."""
    return standard(model, parts.gaussian_noise(threat.sigma)(images), labels, threat)


RECIPES: dict[str, Recipe] = {
    "standard": standard,
    "fgsm": fgsm,
    "bim": bim,
    "pgd": pgd,
    "alp": alp,
    "denoise": pgd,  # The difference lies in the network.
    "noise": noise,
}
