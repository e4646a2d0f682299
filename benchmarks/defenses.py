"""The `classifier` entry beside a plain timm loop, from PNG files to answers, on the CPU.

    python benchmarks/defenses.py [--images 8 200]

Each is a process of its own. The second speed-up leaves out a bare `import torch, timm`, which both
wait for. Inception-v3 has random weights. bf16 is tried where the CPU has it.
"""

import argparse
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import torch

import measuring
import trio
from caadkit import files, hardware

OURS = measuring.ROOT / "defenses/baselines/classifier/main.py"


def compare(model: Path, precision: str, images: Path) -> list[str]:
    answers = [images.with_name(name) for name in ("plain.csv", "ours.csv")]
    variables = {"CAAD_MODELS": json.dumps([str(model)]), "CAAD_DEVICE": "cpu"}
    variables["CAAD_PARAMS"] = json.dumps({"precision": precision})
    commands: dict[str, list[object]] = {
        "bare": ["-c", measuring.BARE_IMPORT],
        "plain": [measuring.PLAIN / "defense.py", f"local-dir:{model}", images, answers[0]],
        "ours": [OURS, images, answers[1]],
    }
    rivals = {
        name: partial(measuring.python, *words, **variables) for name, words in commands.items()
    }
    bare, plain, ours = measuring.median_seconds({**rivals}, 1).values()
    first, second = (files.read_labels(path, 1).items() for path in answers)
    ratios = f"{plain / ours:.2f}×", f"{(plain - bare) / (ours - bare):.2f}×"
    return [f"{plain:.1f} s", f"{ours:.1f} s", *ratios, str(len(first & second))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[8, 200])
    counts = parser.parse_args().images
    photographs, rows = files.image_paths(measuring.need("nips17-200") / "images"), []
    with tempfile.TemporaryDirectory() as folder:
        models = {key: measuring.hub_folder(name) for key, name in measuring.RESNETS.items()}
        models["inception_v3"] = trio.write_model(trio.NAMES[0], Path(folder))
        for count in counts:
            (images := Path(folder, str(count))).mkdir()
            for path in photographs[:count]:
                shutil.copy(path, images)
            for precision in ["fp32", "bf16"][: 1 + hardware.has_bf16(torch.device("cpu"))]:
                rows += [
                    [name, count, precision, *compare(model, precision, images)]
                    for name, model in models.items()
                ]
    print(f"{measuring.processor()}; torch {torch.__version__}\n")
    header = ["model", "images", "ours in", "plain loop", "ours", "speed-up", "without the import"]
    measuring.print_table([*header, "same answers"], rows)


if __name__ == "__main__":
    main()
