"""MNIST and CIFAR-10 in their own formats, and data sets with splits."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from caad.data.packed import download
from caad.data.source import locate
from caad.data.training_set import load_training_set
from caad.errors import CaadError
from caad.images import decode
from caad.tournament import Rules, Tournament
from support import load, make_mnist, stripes, write_idx


def training_set(dataset="data", **rules):
    tournament = Tournament("test", Path.cwd(), Rules(dataset=dataset, **rules))
    return load_training_set(locate(tournament, Path.cwd(), print), tournament.rules, print)


def make_cifar(folder):
    """Image i of each file has the label i, and is red in its top row only."""
    pixels = np.zeros((4, 3, 32, 32), np.uint8)
    pixels[:, 0, 0] = 255
    Path(folder).mkdir(parents=True)
    for name in ["test_batch", *(f"data_batch_{number}" for number in range(1, 6))]:
        batch = {"data": pixels.reshape(4, -1), "labels": [0, 1, 2, 3]}
        Path(folder, name).write_bytes(pickle.dumps(batch, protocol=4))


def make_classes(folder, names, count=10):
    for name in names:
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            Image.new("RGB", (9, 9), (number, 0, 0)).save(f"{folder}/{name}/{number}.png")


@pytest.mark.parametrize("place", ["data", "data/raw", "data/MNIST/raw", "data/download/digits"])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_mnist_is_found_where_people_keep_it(place, suffix):
    make_mnist(place, suffix)
    dataset, (pixels, labels) = load(limit=5), stripes(30, seed=30)
    assert (dataset.space.classes, dataset.space.first_label, dataset.available) == (10, 0, 30)
    for example in dataset.examples:
        assert example.label == labels[int(example.id)] != example.target
        assert (decode(example.path) == pixels[int(example.id)]).all()
    data = training_set()
    assert (len(data.training.labels), data.kind) == (300, "mnist")


def test_mnist_as_windows_unpacks_it_gives_the_same_images():
    expected = training_set(str(make_mnist("data", ""))).training.digest
    for path in list(Path("data").iterdir()):
        path.rename("file")
        path.mkdir()
        Path("file").rename(path / path.name.replace("-idx", ".idx"))
    assert training_set().training.digest == expected


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:30]), "labels-idx1-ubyte.gz is damaged"),
        (lambda path: path.write_text("<html>"), "labels-idx1-ubyte.gz is damaged"),
        (Path.unlink, "lacks t10k-labels-idx1-ubyte"),
        (lambda path: write_idx(path, np.zeros(7)), "for 7 labels"),
        (lambda path: write_idx(path, np.full(30, 26)), "the label 26"),
    ],
)
def test_a_damaged_file_is_named(damage, message):
    damage(make_mnist("data") / "t10k-labels-idx1-ubyte.gz")
    with pytest.raises(CaadError, match=message):
        load()


def test_cifar_is_read_plane_by_plane_from_its_archive():
    make_cifar("cifar-10-batches-py")
    archive = shutil.make_archive("cifar-10-python", "gztar", base_dir="cifar-10-batches-py")
    examples = load(archive).examples
    assert [example.label for example in examples] == [0, 1, 2, 3]
    assert decode(examples[0].path)[:2, 5].tolist() == [[255, 0, 0], [0, 0, 0]]
    assert training_set("cifar-10-batches-py").training.labels.tolist() == [0, 1, 2, 3] * 5


def test_a_pickle_that_would_run_code_is_refused():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    make_cifar("data")
    Path("data/test_batch").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(CaadError, match="holds more than arrays"):
        load()
    assert not Path("ran").exists()


def test_a_folder_with_both_data_sets_is_ambiguous():
    make_mnist("data/MNIST/raw")
    make_cifar("data/cifar-10-batches-py")
    with pytest.raises(CaadError, match="holds two data sets"):
        load()


@pytest.mark.slow
def test_a_failed_download_says_what_to_do_and_torchvision_is_asked_again(
    own_cache, server, monkeypatch
):
    for variable in ("http_proxy", "https_proxy"):  # Our own server refuses every request.
        monkeypatch.setenv(variable, server.url)
    monkeypatch.setenv("no_proxy", "")
    folder = own_cache / "datasets/mnist"
    with pytest.raises(CaadError, match=r"(?s)mnist cannot be had: .*--dataset FOLDER"):
        download("MNIST", folder, print)
    assert any("train-images" in path for path, _ in server.requests)
    make_mnist(folder / "MNIST/raw", "")  # As a download leaves it.
    assert load("mnist").available == 30 and (folder / ".whole").exists()


def test_a_contest_plays_the_test_split_and_training_takes_the_other():
    for split, count in {"Train": 10, "val": 3, "test": 2}.items():
        make_classes(f"data/{split}", ["ant", "bee_x", "cow_x"], count)
    assert {example.path.parts[-3] for example in load().examples} == {"test"}
    data = training_set(classes=3)
    assert (len(data.training.labels), len(data.held_out.labels), data.separate) == (30, 6, True)


@pytest.mark.parametrize("tested", [["a1", "c1"], ["a1", "c1", "d1"]])
def test_splits_whose_labels_would_differ_need_a_list_of_classes(tested):
    make_classes("data/train", ["a1", "b1", "c1"])
    make_classes("data/test", tested, count=1)
    with pytest.raises(CaadError, match="do not have the same classes"):
        training_set()
    Path("data/classes.txt").write_text("c1\nb1\na1\nd1\n")
    assert training_set().held_out.labels[:2].tolist() == [2, 0]
    assert [example.label for example in load().examples][:2] == [2, 0]


def test_without_splits_a_tenth_of_each_class_is_held_out():
    make_classes("data", ["a1", "b1"], count=20)
    data = training_set()
    assert data.held_out.labels.tolist() == [0, 0, 1, 1] and not data.separate
    assert len({*data.training.sources, *data.held_out.sources}) == 40
    assert len(data.training.sources) == 36
