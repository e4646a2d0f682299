"""`training.train` as the `caad` command calls it: one JSON argument, and lines of JSON back."""

import json
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from caadkit.training import Epoch, Labelled, Plan, train

REPORT_SECONDS = 0.5


def main() -> None:
    job = json.loads(sys.argv[1])
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What a library prints is no part of our lines.
    plan, due = Plan(**job["plan"]), 0.0

    def load(stem: str) -> Labelled:
        pixels = np.load(f"{stem}.images.npy", mmap_mode="r")
        return pixels[..., : job["channels"]], np.load(f"{stem}.labels.npy")

    def report(done: int, total: int, epochs: list[Epoch]) -> None:
        nonlocal due
        if time.monotonic() >= due or done == total:
            due = time.monotonic() + REPORT_SECONDS
            news = {"done": done, "total": total, "epochs": list(map(asdict, epochs))}
            print(json.dumps(news | {"plan": asdict(plan)}), file=channel)

    data, held_out = map(load, job["data"])
    try:
        train(
            plan, data, held_out, job["classes"], Path(job["folder"]),
            device=job["device"], progress=report,
        )  # fmt: skip
    except BrokenPipeError:
        os._exit(1)
    except torch.OutOfMemoryError:
        print(json.dumps({"error": "It ran out of memory. Lower the batch size."}), file=channel)
    except (ValueError, OSError) as error:
        print(json.dumps({"error": str(error)}), file=channel)


if __name__ == "__main__":
    main()
