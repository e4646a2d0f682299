from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from caad import images, scores
from caad.batch import Batch
from caad.data.labels import LabelSpace
from caad.inspection import clip_outputs, read_answers

pictures = arrays(np.uint8, (3, 4, 3))


@given(pictures, pictures, st.integers(0, 255))
def test_clipping_gives_the_nearest_image_within_epsilon(clean, attacked, epsilon):
    with TemporaryDirectory() as name:
        folder = Path(name)
        batch = Batch(folder / "clean", tuple(images.write_batch([clean], folder / "clean")))
        Image.fromarray(attacked).save(folder / batch.names[0])
        (written,) = clip_outputs(batch, folder, epsilon, folder / "scored").names
        scored = np.asarray(Image.open(folder / "scored" / written))
    wide = clean.astype(int)
    assert np.array_equal(scored, attacked.astype(int).clip(wide - epsilon, wide + epsilon))


def test_equal_images_get_distinct_names():
    first, second = images.write_batch([np.zeros((2, 2, 3), np.uint8)] * 2, Path("twins"))
    assert first.replace("_0.", "_1.") == second != first


def test_answers_count_once_and_only_if_valid():
    Path("answers").write_text(
        "file,label\n/input/a.png, 3\nb,0\nc.png,11\nd.png,cat\n"
        "e.png,1\ne.png,2\nf.png,4\nf.png,4\n"
    )
    answers = read_answers(Path("answers"), set("abcdef"), LabelSpace(10, 1)).labels
    assert {name: label for name, label in answers.items() if label >= 0} == {
        "a": 3,
        "b": 0,
        "f": 4,
    }


def test_ranks_go_by_rate_and_ties_share_one():
    rates = [Fraction(p, n) for p, n in [(1, 3), (9, 10), (2, 6), (3, 30)]]
    assert scores.ranks(rates) == [2, 1, 2, 4]


def test_only_a_clear_gain_suggests_shifting_the_labels():
    labels = list(range(10, 30))
    assert scores.label_shift([label + 1 for label in labels], labels) == 1
    assert scores.label_shift([label - 1 for label in labels], labels) == -1
    assert scores.label_shift(labels, labels) == 0
    assert scores.label_shift([11] * 20, labels) is None
    assert scores.label_shift([2] * 20, [1] * 20) is None


def test_guessing_is_seldom_taken_for_labels_off_by_one():
    draws = np.random.default_rng(0).integers(10, size=(1000, 2, 8)).tolist()
    assert sum(bool(scores.label_shift(*pair)) for pair in draws) < 10
