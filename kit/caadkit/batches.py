"""A folder's images as batches: read while the last is worked on, and as large as memory allows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor

from caadkit import files
from caadkit.hardware import batch_size
from caadkit.models import Classifier, largest_side
from caadkit.pixels import to_tensor

Work = Callable[[list[str], Tensor], Tensor]


def batches(
    folder: Path, models: list[Classifier], device: torch.device
) -> Iterator[tuple[list[str], Tensor]]:
    """The folder's images and their names, in batches of one shape."""
    paths = iter(files.image_paths(folder))

    def read() -> dict[str, files.Pixels]:
        images, side = {}, 0
        for path in paths:
            images[path.name] = files.read_image(path)
            side = max(side, largest_side(models, images[path.name].shape[:2]))
            if len(images) >= batch_size(device, side):
                break
        return images

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read)
        while images := coming.result():
            coming = reader.submit(read)
            by_shape = sorted(images, key=lambda name: images[name].shape)
            for _, group in groupby(by_shape, key=lambda name: images[name].shape):
                names = list(group)
                yield names, to_tensor([images[name] for name in names], device)


def worked(
    work: Work, batches: Iterator[tuple[list[str], Tensor]]
) -> Iterator[tuple[list[str], Tensor]]:
    """The names and `work(names, images)`. When a GPU runs out of memory, batches are halved."""
    most = 0
    for names, images in batches:
        while names:
            size = min(most or len(names), len(names))
            try:
                result = work(names[:size], images[:size])
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                most = size // 2
                print(f"Out of memory with {size} images at once. Going on with {most}.")
                continue
            yield names[:size], result
            names, images = names[size:], images[size:]
