"""The referee's quick decoder agrees with Pillow, on files as entries really write them."""

import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from caad import images

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8)


def saved(**options):
    Image.fromarray(PIXELS).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def with_chunk(kind, data):
    (info := PngImagePlugin.PngInfo()).add(kind, data)
    return saved(pnginfo=info)


@pytest.mark.parametrize(
    "file",
    [
        saved(),
        saved(transparency=tuple(PIXELS[0, 0].tolist())),
        saved(icc_profile=b"no profile"),
        saved(save_all=True, append_images=[Image.new("RGB", (7, 9))]),
        with_chunk(b"gAMA", struct.pack(">I", 100_000)),
        with_chunk(b"sBIT", bytes([4, 4, 4])),
        saved()[:-12],
        saved()[:-16] + bytes(4) + saved()[-12:],
        saved() + b"trailing",
    ],
    ids=["plain", "tRNS", "ICC", "animated", "gamma", "sBIT", "no end", "bad sum", "trailing"],
)
def test_only_the_pixels_count(file, capfd):
    assert np.array_equal(images.decode(file, (7, 9)), PIXELS)
    assert capfd.readouterr() == ("", "")


def test_a_file_cut_short_is_refused():
    with pytest.raises(images.BadImage, match="not a readable"):
        images.decode(saved()[:100], (7, 9))


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 255))
def test_clipping_is_exact_at_any_size(height, width, epsilon):
    clean, pixels = PIXELS[:height, :width].copy(), PIXELS[-height:, -width:].copy()
    expected = pixels.astype(int).clip(clean.astype(int) - epsilon, clean.astype(int) + epsilon)
    assert np.array_equal(images.clipped(pixels, clean, epsilon), expected)
