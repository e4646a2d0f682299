"""NWSec on the CAAD trio's architectures, beside a plain fp32 PyTorch loop.

    python benchmarks/gpu.py

Uses a GPU if there is one. The weights and images are random, so it needs no network or data, and
says nothing about strength. Needs only torch and timm, and takes under five minutes.
"""

import argparse

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import measuring
from caadkit import hardware
from caadkit.attacks import nwsec
from caadkit.fastpath import accelerate
from caadkit.models import Classifier

TRIO = ("inception_v3.tf_in1k", "inception_v3.tf_adv_in1k", "inception_resnet_v2.tf_ens_adv_in1k")
EPSILON, STEP, SIGMA, NOISE = 16 / 255, 6.4 / 255, 1.1, 0.15 / 255


def plain_nwsec(networks: list[nn.Module], images: Tensor, labels: Tensor, steps: int) -> Tensor:
    """The method as one would first write it, with PyTorch's defaults."""
    bell = torch.exp(-0.5 * (torch.arange(-4, 5, device=images.device) / SIGMA) ** 2)
    kernel = (torch.outer(bell, bell) / bell.sum() ** 2).repeat(3, 1, 1, 1)
    adversarial = images.clone()
    for _ in range(steps):
        adversarial.requires_grad_()
        losses = [F.cross_entropy(network(2 * adversarial - 1), labels) for network in networks]
        (gradient,) = torch.autograd.grad(torch.stack(losses).mean(), adversarial)
        gradient = F.conv2d(gradient, kernel, padding=4, groups=3)
        adversarial = adversarial.detach() + STEP * gradient.sign()
        adversarial += NOISE * torch.randn_like(adversarial)
        adversarial = (images + (adversarial - images).clamp(-EPSILON, EPSILON)).clamp(0, 1)
    return adversarial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch", type=int, help="default: the kit's own for this device")
    parser.add_argument("--steps", type=int, help="default: 15 on a GPU, 2 on a CPU")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    device = hardware.pick_device(arguments.device)
    on_gpu = device.type == "cuda"
    batch = arguments.batch or hardware.batch_size(device)
    steps = arguments.steps or (15 if on_gpu else 2)
    # The plain loop holds all three models' activations at once, in fp32.
    plain_batch = max(1, batch // 2) if on_gpu else batch

    torch.manual_seed(0)
    networks = [timm.create_model(name).eval() for name in TRIO]
    fast: list[nn.Module] = [
        Classifier(accelerate(n, device=device), timm.data.resolve_model_data_config(n)).to(device)
        for n in networks
    ]
    plain = [network.to(device) for network in networks]
    images = torch.rand(batch, 3, 299, 299, device=device)
    as_read = images.contiguous(memory_format=torch.channels_last)
    labels = torch.randint(1000, (batch,), device=device)

    # Fetching the result waits for the GPU, so the clock sees all of the work.
    def run_plain(steps: int = steps) -> Tensor:
        chunks = zip(images.split(plain_batch), labels.split(plain_batch), strict=True)
        return torch.cat([plain_nwsec(plain, x, y, steps) for x, y in chunks]).cpu()

    def run_ours(steps: int = steps) -> Tensor:
        return nwsec(
            fast, as_read, labels, EPSILON, steps=steps, step=STEP, sigma=SIGMA, noise=NOISE
        ).cpu()

    for warm_up in (run_plain, run_ours):
        moved = float((warm_up(1) - images.cpu()).abs().max())
        if not 0 < moved <= EPSILON + 1e-6:
            raise SystemExit(f"{warm_up.__name__} moved a pixel by {255 * moved:.2f} levels")
    rivals = {"plain fp32 loop": run_plain, "caad nwsec": run_ours}
    seconds = measuring.median_seconds({**rivals}, arguments.repeats)

    name = torch.cuda.get_device_name(device) if on_gpu else measuring.processor()
    print(f"{name}; torch {torch.__version__}; ours in {hardware.pick_dtype('auto', device)}")
    print(f"{steps} steps; batch {batch} (plain: {plain_batch}); median of {arguments.repeats}")
    for rival, spent in seconds.items():
        print(f"{rival:16} {1000 * spent / batch / steps:8.2f} ms per image and step")
    print(f"speed-up {seconds['plain fp32 loop'] / seconds['caad nwsec']:.2f}x")


if __name__ == "__main__":
    main()
