import hashlib
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from caad import places
from caad.data.dataset import load_named
from caad.errors import CaadError
from caad.tournament import Rules
from support import labelled, load, make_dataset, play

CLEAN = [("photo1", 1, 2), ("photo2", 2, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffImageId;TrueLabel;TargetClass\r\nphoto1;1;2\r\nphoto2;2;3\r\n;;\r\n",
        "Round one\n\ntarget class,image_id, TRUELABEL \n3.0,photo2,2\n2.0, photo1 ,1\n",
        'ImageId\tAuthor\tTrueLabel\tTargetClass\nphoto1\t"A, B"\t1\t2\nphoto2\t\t2\t3',
    ],
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(text):
    (make_dataset("data", 2) / "images.csv").write_bytes(text.encode())
    assert labelled(load()) == CLEAN


def test_images_may_lie_beside_the_csv():
    for path in list((make_dataset("data", 2) / "images").iterdir()):
        path.rename(Path("data", path.name))
    Path("data/images").rmdir()
    assert labelled(load()) == CLEAN


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("photo2,0,3", "line 3: TrueLabel is 0.*--first-label 0"),
        ("photo2,2,1001", "line 3: TargetClass is 1001"),
        ("photo2,cat,3", "line 3: TrueLabel is 'cat'"),
        ("photo1.png,2,3", "line 3: photo1.png is also listed at .*line 2"),
        ("../photo9,2,3", "line 3: there is no PNG or JPEG.*photo9"),
    ],
)
def test_a_bad_row_is_named(row, message):
    path = make_dataset("data", 2) / "images.csv"
    path.write_text(path.read_text().replace("photo2,2,3", row))
    with pytest.raises(CaadError, match=message):
        load()


def test_a_damaged_image_is_named(small_contest):
    Path("data/images/photo2.png").write_text("no image")
    assert "photo2.png is not a readable" in play(code=1)


def test_drawn_targets_are_wrong_classes_and_follow_the_seed():
    rows = "".join(f"photo{i},{i % 3}\n" for i in range(1, 13))
    (make_dataset("data", 12) / "images.csv").write_text(f"ImageId,TrueLabel\n{rows}")
    draws = [labelled(load(classes=3, first_label=0, seed=seed)) for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]
    assert all(target != label for draw in draws for _, label, target in draw)
    assert {target for draw in draws for *_, target in draw} == {0, 1, 2}


def test_a_limit_takes_a_seeded_sample():
    make_dataset("data", 12)
    three, six, other = (set(labelled(load(limit=n, seed=s))) for n, s in [(3, 0), (6, 0), (6, 1)])
    assert (len(three), len(six)) == (3, 6)
    assert three < six != other


def test_sample_is_prepared_in_the_cache_without_importing_foolbox(own_cache):
    script = (
        "import sys; from caad.data.dataset import *; from caad.tournament import *;"
        "load_dataset(load_tournament('quick', {}), None, print);"
        "assert 'foolbox' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    examples = load("sample").examples
    assert len(examples) == 20
    assert examples[0].label == 244  # imagenet_00_243.jpg
    assert all(e.path.is_relative_to(own_cache) for e in examples)
    assert {Image.open(example.path).size for example in examples} == {(299, 299)}


@pytest.fixture
def hosted(server, own_cache):
    """A descriptor whose four images are on the loopback server."""
    files = [path for path in make_dataset("origin").rglob("*") if path.is_file()]
    server.files |= {f"/{path.relative_to('origin')}": path.read_bytes() for path in files}
    sums = [
        f"{hashlib.sha256(body).hexdigest()}  {url[1:]}\n" for url, body in server.files.items()
    ]
    Path("toy.sha256").write_text("".join(sums))
    Path("toy.toml").write_text(f'url = "{server.url}/"\nclasses = 10\nfirst_label = 1')
    return lambda **rules: load_named(Path("toy.toml"), Rules(**rules), print)


def test_a_download_that_broke_off_fetches_only_what_is_lacking(server, hosted, own_cache):
    held_back = server.files.pop("/images/photo3.png")
    with pytest.raises(CaadError, match=r"toy cannot be had.*photo3\.png"):
        hosted()
    server.files["/images/photo3.png"] = held_back
    (own_cache / "datasets/toy/images/photo1.png").write_text("damaged on disk")
    server.requests.clear()
    assert len(hosted().examples) == 4
    assert sorted(path for path, _ in server.requests) == [
        "/images/photo1.png",
        "/images/photo3.png",
    ]


def test_a_file_with_the_wrong_checksum_is_refused(server, hosted, own_cache):
    server.files["/images/photo2.png"] = server.files["/images/photo1.png"]
    with pytest.raises(CaadError, match=r"photo2\.png: its checksum is wrong"):
        hosted()
    assert not (own_cache / "datasets/toy/images/photo2.png").exists()


def test_a_limit_downloads_only_its_sample(server, hosted):
    hosted(limit=2)
    assert len(server.requests) == 3


def test_the_nips17_checksums_are_those_of_the_real_images(nips17_200):
    lines = places.dataset_descriptors()["nips17"].with_suffix(".sha256").read_text().splitlines()
    examples = load(str(nips17_200)).examples
    assert (len(lines), len(examples)) == (1001, 200)
    for example in examples:
        digest = hashlib.sha256(example.path.read_bytes()).hexdigest()
        assert f"{digest}  images/{example.id}.png" in lines
