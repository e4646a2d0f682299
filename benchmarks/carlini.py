"""Our Carlini-Wagner L2 beside foolbox's, on MNIST: the same network, images and settings.

    python benchmarks/carlini.py [--images 32] [--targeted] [--other-norms]

The network is trained here, for one epoch, and kept under results/. Our figures are taken after
rounding to 8 bits. It exits non-zero if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import foolbox
import torch
from torch import Tensor, nn

import measuring
from caadkit.carlini_wagner import cw_l0, cw_l2, cw_linf
from caadkit.fastpath import accelerate

SPEED_UP = 3
KEPT = measuring.ROOT / "results/carlini/network.pt"


def digits(train: bool) -> tuple[Tensor, Tensor]:
    pixels, labels = measuring.mnist(train)
    return torch.tensor(pixels[..., 0])[:, None] / 255, torch.tensor(labels)


def trained_network(kept: Path) -> nn.Module:
    torch.manual_seed(0)
    network = measuring.textbook_network()
    if not kept.exists():
        images, labels = digits(train=True)
        optimiser = torch.optim.Adam(network.parameters())
        for rows in torch.randperm(len(images)).split(128):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images[rows]), labels[rows]).backward()
            optimiser.step()
        kept.parent.mkdir(parents=True, exist_ok=True)
        torch.save(network.state_dict(), kept)
    network.load_state_dict(torch.load(kept))
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=32)
    parser.add_argument("--first", type=int, default=1000, help="skip so many test images")
    parser.add_argument("--targeted", action="store_true")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--searches", type=int, default=9)
    parser.add_argument("--learning-rate", type=float, default=0.01)
    parser.add_argument("--constant", type=float, default=0.001)
    parser.add_argument("--other-norms", action="store_true", help="also run our L0 and L∞")
    given = parser.parse_args()

    network, targeted = trained_network(KEPT), given.targeted
    images, labels = (tensor[given.first :][: 2 * given.images] for tensor in digits(train=False))
    right = network(images).argmax(1) == labels
    images, labels = images[right][: given.images], labels[right][: given.images]
    if targeted:
        labels = (labels + 1 + torch.arange(len(labels)) % 9) % 10
    fast = accelerate(network, precision="fp32", device="cpu")

    def report(name: str, attack: Callable[[], Tensor], norm: float) -> tuple[bool, float, float]:
        started = time.perf_counter()
        found = attack()
        seconds, saved = time.perf_counter() - started, (255 * found).round() / 255
        before, after = ((network(x).argmax(1) == labels) == targeted for x in (found, saved))
        size = float((found - images).flatten(1).norm(norm, 1)[before].mean())
        print(
            f"{name:11} succeeds on {int(before.sum())} of {len(images)}, after rounding on "
            f"{int(after.sum())}; mean distortion {size:.3f}; {seconds:.1f} s"
        )
        return bool(after.all()), size, seconds

    def theirs() -> Tensor:
        attack = foolbox.attacks.L2CarliniWagnerAttack(
            given.searches, given.steps, given.learning_rate, initial_const=given.constant
        )
        goal = foolbox.TargetedMisclassification if targeted else foolbox.Misclassification
        return attack.run(foolbox.PyTorchModel(network, (0, 1), "cpu"), images, goal(labels))

    def ours() -> Tensor:
        return cw_l2(
            fast, images, labels, targeted=targeted, steps=given.steps, searches=given.searches,
            learning_rate=given.learning_rate, constant=given.constant,
        ).images  # fmt: skip

    print(f"{measuring.processor()}; torch {torch.__version__}; {vars(given)}")
    always, size, seconds = report("caad L2", ours, 2)
    _, their_size, their_seconds = report("foolbox L2", theirs, 2)
    print(f"speed-up {their_seconds / seconds:.1f}x")
    if given.other_norms:
        report("caad L0", lambda: cw_l0(fast, images, labels, targeted=targeted).images, 0)
        report(
            "caad L∞", lambda: cw_linf(fast, images, labels, targeted=targeted).images, torch.inf
        )
    if not always or size > their_size or their_seconds < SPEED_UP * seconds:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
