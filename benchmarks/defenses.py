"""The `classifier` entry beside a plain timm loop, from PNG files to answers, on the CPU.

    python benchmarks/defenses.py [--images 8 200]

Each is a process of its own, and the median of three. The second speed-up counts from the end of a
bare `import torch, timm`, which both wait for. Inception-v3 has random weights. bf16 is tried where
the CPU has it.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import measuring
import trio
from caadkit import files, hardware

OURS = measuring.ROOT / "defenses/baselines/classifier/main.py"
TIMED = f"""
{measuring.BARE_IMPORT}
import runpy, sys, time
began, sys.argv = time.perf_counter(), sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
print(time.perf_counter() - began)
"""


def compare(model: Path, precision: str, images: Path) -> list[str]:
    answers = [images.with_name(name) for name in ("plain.csv", "ours.csv")]
    variables = {"CAAD_MODELS": json.dumps([str(model)]), "CAAD_DEVICE": "cpu"}
    variables["CAAD_PARAMS"] = json.dumps({"precision": precision})
    commands: list[list[object]] = [
        [measuring.PLAIN / "defense.py", f"local-dir:{model}", images, answers[0]],
        [OURS, images, answers[1]],
    ]

    def seconds(words: list[object]) -> tuple[float, float]:
        started = time.perf_counter()
        after_import = float(measuring.python("-c", TIMED, *words, **variables))
        return time.perf_counter() - started, after_import

    plain, ours = np.median([list(map(seconds, commands)) for _ in range(3)], axis=0)
    first, second = (files.read_labels(path, 1).items() for path in answers)
    ratios = [f"{ratio:.2f}×" for ratio in plain / ours]
    return [f"{plain[0]:.1f} s", f"{ours[0]:.1f} s", *ratios, str(len(first & second))]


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
    header = ["model", "images", "ours in", "plain loop", "ours", "speed-up", "after the import"]
    measuring.print_table([*header, "same answers"], rows)


if __name__ == "__main__":
    main()
