"""The attacks of torchattacks and torchattack that `duel.py` tries, and the settings that it tunes.

Each gets the surrogate frozen and channels-last, which is as quick as these libraries can be set
up. It is torchvision's class with timm's weights, since BPA and SGM look for its layers by name.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torchattack
import torchattacks
import torchvision
from torch import Tensor, nn

from caadkit.models import Classifier

Attack = Callable[[Tensor, Tensor], Tensor]

# At the library's 10, exp() overflows on timm's weights, and BPA returns the images unchanged.
BPA_TEMPERATURE = 2.5


@dataclass(frozen=True)
class Rival:
    """All its steps add up to `reach` × epsilon. `settings` go to the library as they are."""

    method: str
    reach: float
    settings: dict[str, Any]

    def __str__(self) -> str:
        settings = {"reach": self.reach} | self.settings
        return f"{self.method} ({', '.join(f'{key} {value}' for key, value in settings.items())})"

    def build(self, model: "Surrogate", epsilon: float, steps: int, targeted: bool) -> Attack:
        network = copy.deepcopy(model.network)  # Some of them put hooks and layers into it.
        common = {"eps": epsilon, "steps": steps, "alpha": self.reach * epsilon / steps}
        attack: Any
        if self.method in ("DIFGSM", "TIFGSM"):
            whole = nn.Sequential(model.preprocess, network).eval()
            attack = getattr(torchattacks, self.method)(whole, decay=1, **common, **self.settings)
            if targeted:
                attack.set_mode_targeted_by_label(quiet=True)
        else:
            named = {"hook_cfg": model.architecture} if self.method in ("BPA", "SGM") else {}
            if self.method == "BFA":  # It differentiates by a layer, with no gradient on the input.
                network.bn1.bias.requires_grad_()
            torchattack.bpa.MaxPool2dK3S2P1Function.temperature = BPA_TEMPERATURE
            game = {"targeted": True} if targeted else {}  # ILPD has no such argument.
            attack = getattr(torchattack, self.method)(
                network, model.preprocess, torch.device("cpu"),
                **common, **named, **game, **self.settings,
            )  # fmt: skip
        return lambda images, labels: attack(images.clone(), labels).detach().float()


class Surrogate:
    """A timm ResNet, apart from its resizing and normalising."""

    def __init__(self, name: str) -> None:
        source = timm.create_model(f"hf-hub:{name}", pretrained=True)
        self.architecture = name.removeprefix("timm/").partition(".")[0]
        self.preprocess = Classifier(nn.Identity(), timm.data.resolve_model_data_config(source))
        self.network = torchvision.models.get_model(self.architecture)
        self.network.load_state_dict(source.state_dict())
        self.network.eval().requires_grad_(False).to(memory_format=torch.channels_last)


def candidates(targeted: bool) -> list[Rival]:
    short, long = (3, 8) if targeted else (1.5, 3)
    rivals = [
        Rival("DIFGSM", short, {"diversity_prob": 0.7}),
        Rival("DIFGSM", long, {"diversity_prob": 1, "resize_rate": 0.8}),
        Rival("TIFGSM", short, {"diversity_prob": 0.7, "len_kernel": 5}),
        Rival("TIFGSM", long, {"diversity_prob": 1, "resize_rate": 0.8, "len_kernel": 9}),
        Rival("BSR", short, {"num_scale": 1, "num_block": 2}),
        Rival("BSR", short, {"num_scale": 2, "num_block": 2}),
        Rival("BPA", short, {}),
        Rival("BFA", short, {"num_ens": 1, "feature_layer_cfg": "layer3"}),
        Rival("SGM", short, {"gamma": 0.6}),
    ]
    if not targeted:  # Its runs cost less, so more settings are tried.
        rivals += [
            Rival("TIFGSM", long, {"diversity_prob": 0.7, "len_kernel": 15}),
            Rival("BPA", long, {}),
            Rival("BFA", short, {"num_ens": 1, "feature_layer_cfg": "layer2"}),
            Rival("ILPD", long, {"feature_layer_cfg": "layer2"}),
        ]
    return rivals
