"""NWSec on the CAAD trio's architectures beside a plain fp32 PyTorch loop, and as an entry.

    python benchmarks/gpu.py

Uses a GPU if there is one. The weights and images are random, so it needs no network or data, and
says nothing about strength. Needs only torch and timm, and takes under five minutes.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

import measuring
import trio
from caadkit import files, hardware
from caadkit.attacks import nwsec
from caadkit.models import load_model
from trio import EPSILON

ENTRY = measuring.ROOT / "submissions/baselines/nwsec/main.py"


def loops(
    plain: list[nn.Module], fast: list[nn.Module], images: Tensor, steps: int, repeats: int
) -> list[str]:
    """Fetching a result waits for the GPU, so the clock sees all of the work."""
    labels = torch.randint(1000, (len(images),), device=images.device)
    as_read = images.contiguous(memory_format=torch.channels_last)

    def run_plain() -> Tensor:  # It holds all three models' activations at once, in fp32.
        size = hardware.batch_size(images.device) // 2
        chunks = zip(images.split(size), labels.split(size), strict=True)
        return torch.cat([trio.plain_nwsec(plain, x, y, steps) for x, y in chunks]).cpu()

    def run_ours() -> Tensor:
        return nwsec(fast, as_read, labels, EPSILON, steps=steps, **trio.NWSEC).cpu()  # type: ignore[arg-type]

    for warm_up in (run_plain, run_ours):
        moved = float((warm_up() - images.cpu()).abs().max())
        if not 0 < moved <= EPSILON + 1e-6:
            raise SystemExit(f"{warm_up.__name__} moved a pixel by {255 * moved:.2f} levels")
    theirs, ours = measuring.median_seconds(
        {"plain": run_plain, "ours": run_ours}, repeats
    ).values()
    torch.cuda.empty_cache()
    each = [f"{1000 * spent / len(images) / steps:.2f} ms" for spent in (theirs, ours)]
    return [str(len(images)), *each, f"{theirs / ours:.2f}×"]


def entry(models: list[Path], folder: Path, count: int, steps: int) -> None:
    """From the start of the process to its end, with PNG files on both sides."""
    trio.write_images(count, folder / "in")
    (folder / "out").mkdir()
    variables = {"CAAD_MODELS": json.dumps(list(map(str, models)))}
    variables["CAAD_PARAMS"] = json.dumps({"steps": steps})
    work = partial(measuring.python, ENTRY, folder / "in", folder / "out", 16, **variables)
    bare = partial(measuring.python, "-c", measuring.BARE_IMPORT)
    imports, whole = measuring.median_seconds({"bare": bare, "entry": work}, 1).values()
    written = len(files.image_paths(folder / "out"))
    print(f"as an entry: {written:,} images in {whole:.1f} s, of which {imports:.1f} s are imports")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", action="store_true", help="replay small batches")
    parser.add_argument("--batch", type=int, nargs="+", help="default: 1, 8 and the kit's own")
    parser.add_argument("--steps", type=int, help="default: 15 on a GPU, 2 on a CPU")
    parser.add_argument("--repeats", type=int, default=3)
    given, device = parser.parse_args(), hardware.pick_device()
    on_gpu = device.type == "cuda"
    steps = given.steps or (15 if on_gpu else 2)
    sizes = given.batch or ([1, 8, hardware.batch_size(device)] if on_gpu else [2])
    name = torch.cuda.get_device_name(device) if on_gpu else measuring.processor()
    print(f"{name}; torch {torch.__version__}; ours in {hardware.pick_dtype('auto', device)}")
    print(f"{steps} steps; time per image and step, as the median of {given.repeats}\n")
    with tempfile.TemporaryDirectory() as folder:
        models = [trio.write_model(name, Path(folder)) for name in trio.NAMES]
        entry(models, Path(folder), 1000 if on_gpu else max(sizes), steps)
        plain: list[nn.Module] = [load_model(model, fast=False) for model in models]
        fast: list[nn.Module] = [load_model(model, graphs=given.graphs) for model in models]
    batches = (torch.rand(size, 3, 299, 299, device=device) for size in sizes)
    rows = [loops(plain, fast, images, steps, given.repeats) for images in batches]
    measuring.print_table(["images", "plain fp32 loop", "ours", "speed-up"], rows)


if __name__ == "__main__":
    main()
