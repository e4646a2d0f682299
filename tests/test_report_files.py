"""What `caad report` writes, what it keeps out of the public folder, and what it leaves alone."""

import base64
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from caad import images
from caad.evasion.examples import most_telling
from caad.report import pictures
from caad.store import Store
from league import SEED
from support import caad, leaderboard, load, make_dataset, make_entry, play, run_record


def without_code(path):
    """The scripts are the same on every page, and hold icons and many common words."""
    return Path(path).read_text().partition("<script>")[0]


def test_report_writes_the_runs_page_again_also_for_a_past_run(league):
    page = Path("out/report.html")
    written = page.read_bytes()
    page.unlink()
    assert "out/report.html" in caad("report", "out")
    assert page.read_bytes() == written
    (past,) = Path("out/runs").iterdir()
    play("--epsilon=8")
    caad("report", past)
    assert (past / "report.html").read_bytes() == written != page.read_bytes()


def test_the_public_folder_holds_no_secret(league):
    make_entry("defenses/mute", "defense", "true")
    play("--epsilon=4,16", f"--seed={SEED}")
    caad("report", "out", "--public")
    record = run_record()
    secrets = [str(SEED), str(Path.cwd()), "photo3", "tiger shark", "exit code 3", ";base64,iVBOR"]
    secrets += [f"{verb}-BY-ENTRY" for verb in ("PRINTED", "WRITTEN", "CHOSEN")]
    secrets += [record["dataset"]["digest"], record["entries"][0]["digest"]]
    page, private = (without_code(f"{folder}/report.html") for folder in ("out/public", "out"))
    public = [page, *(path.read_text() for path in Path("out/public").glob("*.csv"))]
    for secret in secrets:
        assert secret in private and not any(secret in text for text in public), secret
    assert '"examples":[]' in page and '"label"' not in page

    tables = {path.name for path in Path("out").glob("*.csv")} - {"all_classification.csv"}
    assert {p.name for p in Path("out/public").iterdir()} == {*tables, "report.html", "SHA256SUMS"}
    for name in tables - {"leaderboard.csv"}:
        assert Path("out/public", name).read_bytes() == Path("out", name).read_bytes()
    for key, row in leaderboard("out/public").items():
        assert row | {"detail": ""} == leaderboard()[key] | {"detail": ""}
    assert leaderboard("out/public")["attack", "crash"]["detail"] == "it ended with an error"
    assert "scores no attack" in leaderboard("out/public")["defense", "mute"]["detail"]
    subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd="out/public", check=True)


def test_no_edited_file_is_overwritten(league):
    caad("report", "out", "--public")
    Path("out/public/index.html").write_text("mine")
    play("--epsilon=8")
    caad("report", "out", "--public")
    assert leaderboard("out/public")["attack", "bright"]["linf"] == "8"
    assert Path("out/public/index.html").read_text() == "mine"

    for name, options in {"out/public/pairs.csv": ["--public"], "out/report.html": []}.items():
        edited = Path(name).read_text().replace("bright", "brighter", 1)
        Path(name).write_text(edited)
        assert f"{name} is not as caad wrote it" in caad("report", "out", *options, code=1)
        assert Path(name).read_text() == edited
    assert "report.html was not as caad wrote it" in play("--epsilon=8")
    assert [path.read_text() for path in Path("out/runs").glob("*/found/*")] == [edited]


def test_a_page_whose_examples_cannot_be_made_again_is_kept(league):
    written = Path("out/report.html").read_bytes()
    shutil.rmtree("out/store")
    assert "is left as it is" in caad("report", "out", code=1)
    assert Path("out/report.html").read_bytes() == written


def test_a_damaged_record_is_named(league):
    record = run_record()
    Path("out/run.json").write_text(json.dumps(record | {"pairs": record["pairs"][1:]}))
    assert "run.json is damaged" in caad("report", "out", code=1)


def test_examples_show_each_defense_beaten_and_holding():
    won = np.array([[1, 0, 0, 1, 0], [0, 0, 0, 1, 1]], bool)
    right_when_clean = np.array([[1, 1, 1, 0, 1]] * 2, bool)
    assert most_telling(won, right_when_clean, 2) == [0, 4]
    assert sorted(most_telling(won, right_when_clean, 5)) == [0, 1, 2, 3, 4]


def test_pictures_shrink_to_fit_the_page(monkeypatch):
    store = Store(Path("store"))
    store.folder("job").mkdir(parents=True)
    noise = np.random.default_rng(0).integers(256, size=(8, 300, 600, 3), dtype=np.uint8)
    files = images.write_batch(noise, store.folder("job") / "images")
    places = [{"job": "job", "file": name} for name in files]
    examples = [{"clean": places[i], "adversarial": places[i + 4]} for i in range(4)]
    monkeypatch.setattr(pictures, "MOST_BYTES", 200_000)
    gallery = pictures.gallery(examples, store)
    assert len(gallery.pictures) == 12 and 100_000 < sum(map(len, gallery.pictures)) <= 200_000
    picture = Image.open(io.BytesIO(base64.b64decode(gallery.pictures[0].partition(",")[2])))
    assert picture.width / picture.height == pytest.approx(2, abs=0.1)


def test_classes_are_named_by_imagenet_a_list_or_their_folders():
    make_dataset("data")
    assert load().class_names[2] == "goldfish"
    assert load(classes=5).class_names == {}
    Path("data/classes.txt").write_text("a\nb\nc\nd\ne\n")
    assert load(classes=5).class_names[2] == "b" and load().class_names[2] == "goldfish"
    for root, classes in {"own": ["mine", "yours"], "ids": ["n01440764", "n01443537"]}.items():
        for name in classes:
            make_dataset(Path(root, name), count=1).joinpath("images.csv").unlink()
    assert load("own").class_names == {0: "mine", 1: "yours"}
    assert load("ids").class_names[2] == "goldfish"
