"""From a checkpoint of your own to a model folder. This is `caad model`."""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from caadkit.models import load_model, save_model
from caadkit.networks import check_architecture

Weights = dict[str, Tensor]

# Where training scripts put the weights, among the optimiser's state and the like.
HOLDERS = ("state_dict", "model_state_dict", "model", "net")


def make_model_folder(
    checkpoint: Path,
    folder: Path,
    architecture: str,
    *,
    size: int,
    mean: Sequence[float],
    std: Sequence[float],
    classes: int | None = None,
    key: str | None = None,
    arguments: Mapping[str, Any] | None = None,
) -> int:
    """Write `config.json` and `model.safetensors`, and return the number of classes.

    `architecture` is a timm name, and `arguments` go to its constructor. `mean` and `std` are those
    of training, in [0, 1] units: one value, or one for each of red, green and blue. The size of the
    head is read from the weights. `key` names the part of a checkpoint that holds them.
    """
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty. Choose another folder.")
    check_architecture(architecture)
    if (
        {len(mean), len(std)} - {1, 3}
        or not all(0 < s <= 1 for s in std)
        or not all(0 <= m <= 1 for m in mean)
    ):
        raise ValueError("mean and std each take one value or three, in units of 0 to 1.")

    if not isinstance(arguments or {}, Mapping) or "num_classes" in (arguments or {}):
        raise ValueError("The arguments are a JSON object, without num_classes.")
    arguments = dict(arguments or {})
    blank = _blank(architecture, arguments)
    if blank.pretrained_cfg.get("fixed_input_size"):
        arguments.setdefault("img_size", size)
    weights = _without_prefix(_read_weights(checkpoint, key), blank, key)
    heads = blank.pretrained_cfg["classifier"]
    head = f"{heads if isinstance(heads, str) else heads[0]}.weight"
    found = len(weights[head]) if head in weights else blank.num_classes
    if head in weights and classes not in (None, found):
        raise ValueError(f"{checkpoint} has a head for {found} classes, not {classes}.")

    network = _blank(architecture, arguments | {"num_classes": found})
    _check_fit(weights, network, f"{checkpoint} does not fit {architecture}")
    network.load_state_dict(weights)
    preprocessing = {
        "input_size": [3, size, size],
        "interpolation": blank.pretrained_cfg["interpolation"],
        "mean": list(mean) * (3 // len(mean)),
        "std": list(std) * (3 // len(std)),
        "num_classes": found,
    }
    config = {"architecture": architecture.partition(".")[0], "num_classes": found}
    _write(network, config | {"model_args": arguments, "pretrained_cfg": preprocessing}, folder)
    return found


def _blank(architecture: str, arguments: Mapping[str, Any]) -> Any:
    try:
        return timm.create_model(architecture, **arguments)
    except Exception as error:  # Each architecture fails in its own way.
        raise ValueError(f"{architecture} cannot be built with {arguments}: {error}") from None


def _read_weights(path: Path, key: str | None) -> Weights:
    found: Any
    try:
        if path.suffix == ".safetensors":
            found = load_file(path)
        else:  # Anything but plain weights could run code as it is unpickled.
            found = torch.load(path, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception:  # Unpickling a damaged file can raise anything.
        raise ValueError(
            f"{path} is damaged, or holds more than weights. Where you trained the model, save "
            "them alone: torch.save(model.state_dict(), PATH)"
        ) from None
    parts = found if isinstance(found, Mapping) else {}
    holders = (parts[name] for name in (key, *HOLDERS) if isinstance(parts.get(name), Mapping))
    weights = next(holders, parts)
    if not weights or not all(
        isinstance(n, str) and isinstance(t, Tensor) for n, t in weights.items()
    ):
        names = ", ".join(map(str, list(parts)[:8])) or "no named parts"
        raise ValueError(f"Say with --key which part of {path} holds the weights. It has: {names}")
    if key and key not in parts and not any(key in name.split(".") for name in weights):
        raise ValueError(f"{path} has no part named {key}.")
    return dict(weights)


def _without_prefix(weights: Weights, network: nn.Module, key: str | None) -> Weights:
    """DataParallel, torch.compile and Lightning each put a name of theirs before the network's."""
    ours = network.state_dict()
    fits = Counter(
        name[: match.end()]
        for name in weights
        for match in re.finditer(r"^|\.", name)
        if name[match.end() :] in ours
    )
    best = [prefix for prefix in fits if fits[prefix] == max(fits.values())]
    best = [prefix for prefix in best if key in prefix.split(".")] or best or [""]
    if len(best) > 1:
        raise ValueError(f"The weights hold several networks: {' '.join(best)} Choose with --key.")
    return {n.removeprefix(best[0]): t for n, t in weights.items() if n.startswith(best[0])}


def _check_fit(weights: Weights, network: nn.Module, lead: str) -> None:
    ours = network.state_dict()
    problems = {
        "it lacks": [n for n in ours if n not in weights and "num_batches_tracked" not in n],
        "it also has": [name for name in weights if name not in ours],
        "shapes differ in": [
            f"{name} ({list(weights[name].shape)}, not {list(tensor.shape)})"
            for name, tensor in ours.items()
            if name in weights and weights[name].shape != tensor.shape
        ],
    }
    if found := [
        f"{what} {', '.join(names[:3])}{f' and {len(names) - 3} more' if names[3:] else ''}"
        for what, names in problems.items()
        if names
    ]:
        raise ValueError(f"{lead}: {'; '.join(found)}.")


def _write(network: nn.Module, config: dict[str, Any], folder: Path) -> None:
    """The folder appears only once it has loaded and classified an image, as an entry will."""
    with tempfile.TemporaryDirectory() as scratch:
        save_model(network, config, Path(scratch))
        try:
            load_model(scratch, device="cpu", precision="fp32")(torch.zeros(1, 3, 64, 64))
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"The model cannot take RGB images at this size: {error}") from None
        folder.mkdir(parents=True, exist_ok=True)
        for path in Path(scratch).iterdir():
            shutil.copyfile(path, folder / path.name)


def main() -> None:
    def numbers(text: str) -> list[float]:
        return [float(word) for word in text.split(",")]

    parser = argparse.ArgumentParser(
        prog="caad model", description="Make a model folder from a .pth or .safetensors checkpoint."
    )
    option = parser.add_argument
    option("checkpoint", type=Path)
    option("folder", type=Path, help="where to write it")
    option("--arch", required=True, help="timm's name for the architecture, such as resnet18")
    option("--size", required=True, type=int, help="the side of the images that it was trained on")
    option("--mean", required=True, type=numbers, help="as in training: 0.485,0.456,0.406, or 0")
    option("--std", required=True, type=numbers, help="as in training: 0.229,0.224,0.225, or 1")
    option("--classes", type=int, help="refuse a head of another size")
    option("--key", help="the part of the checkpoint that holds the weights")
    option("--arguments", type=json.loads, metavar="JSON", help="for timm's constructor")
    given = vars(parser.parse_args())
    try:
        classes = make_model_folder(architecture=given.pop("arch"), **given)
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"Wrote {given['folder']}, with {classes} classes. Name it under `models`.")


if __name__ == "__main__":
    main()
