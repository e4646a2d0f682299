"""How the kit reads, batches and saves an entry's images."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from caadkit import entry, files
from support import make_dataset


@pytest.fixture
def started(monkeypatch, tiny_model):
    """As an entry would be on 11 images, but in this process, which is left as it is."""
    make_dataset("data", count=11)
    Path("out").mkdir()
    monkeypatch.setenv("CAAD_MODELS", f'["{tiny_model}"]')
    monkeypatch.setenv("CAAD_DEVICE", "cpu")
    monkeypatch.setattr(entry, "settle", lambda settings: None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    return lambda *words: monkeypatch.setattr(sys, "argv", ["main.py", "data/images", *words])


def with_room_for(most, sizes):
    def work(models, images, *rest, **named):
        sizes.append(len(images))
        if len(images) > most:
            raise torch.OutOfMemoryError
        return (
            images + 1 / 255 if rest else torch.eye(256)[(255 * images[:, 0, 0, 0]).round().long()]
        )

    return work


def test_an_attack_goes_on_with_smaller_batches_when_memory_runs_out(started):
    started("out", "16")
    entry.run_attack(with_room_for(3, sizes := []))
    assert sizes == [8, 4, 2, 2, 2, 2, 2, 1]
    for path in Path("data/images").iterdir():
        assert np.array_equal(files.read_image(Path("out", path.name)), files.read_image(path) + 1)


def test_a_defense_goes_on_with_smaller_batches_when_memory_runs_out(started):
    started("answers.csv")
    entry.run_defense(with_room_for(1, []))
    assert files.read_labels(Path("answers.csv"), 1) == {
        f"photo{n}.png": 20 * n for n in range(1, 12)
    }


def test_with_no_room_for_one_image_the_entry_fails(started):
    started("answers.csv")
    with pytest.raises(torch.OutOfMemoryError):
        entry.run_defense(with_room_for(0, []))


def test_an_image_that_cannot_be_saved_fails_the_attack(started):
    started("out", "16")
    Path("out/photo9.png").mkdir()
    with pytest.raises(IsADirectoryError):
        entry.run_attack(with_room_for(8, []))


@pytest.mark.parametrize("shape", [(1, 1, 3), (299, 200, 3), (5, 4)])
def test_pillow_reads_what_is_saved(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]
    files.write_image(Path("x.png"), pixels)
    Image.open("x.png").verify()
    assert np.array_equal(Image.open("x.png"), pixels)
