"""`caad run --dry-run`, the check for room, and `caad clean`."""

import re
import shutil
from pathlib import Path

import pytest

import poisoners
from caad.runtimes.usage import of_folder
from support import (
    BRIGHTEN,
    BY_BRIGHTNESS,
    COPY,
    caad,
    entries_run,
    eventually,
    make_dataset,
    make_entry,
    make_mnist,
    play,
    run_record,
    scores,
    started,
)


def stored():
    return {path.name for path in Path("out/store/jobs").iterdir()}


def cleaned(*options):
    """Jobs removed, and thinned."""
    return tuple(map(int, re.findall(r": (\d+)$", caad("clean", "out", *options), re.MULTILINE)))


def counts(output):
    """Stored and to run, by entry."""
    rows = re.findall(r"^(\w+) +\w*(?:attack|defense) +(\d+) +(\d+) ", output, re.MULTILINE)
    return {name: (int(kept), int(to_run)) for name, kept, to_run in rows}


def test_a_dry_run_plays_nothing_and_counts_what_the_run_then_does():
    make_dataset("data", size=1000)
    make_entry("defenses/reader", "defense", BY_BRIGHTNESS)
    make_entry("submissions/copy", "attack", "import time; time.sleep(2)" + BRIGHTEN.format(by=16))
    output = play("--dry-run")
    assert counts(output) == {"copy": (0, 1), "reader": (0, 2)} and "Time: unknown" in output
    assert not [*Path("out").glob("store/jobs/*/log.txt"), *Path("out").glob("*.*")]
    before = of_folder(Path("out"))
    play()
    promised = float(re.search(r"Disk: ([\d.]+) MB to keep", output)[1]) * 2**20
    assert 0.8 * promised < of_folder(Path("out")) - before < promised
    assert "Jobs: 0 to run, 3 stored" in play("--dry-run")
    assert counts(play("--dry-run", "--rerun=reader"))["reader"] == (0, 2)

    make_entry("submissions/new", "attack", COPY)
    output = play("--dry-run", "--epsilon=4,8,16", "--jobs=1")
    assert counts(output) == {"copy": (1, 2), "new": (0, 3), "reader": (2, 5)}
    spent = {job["entry"]: job["seconds"] for job in run_record()["jobs"]}
    guess = int(re.search(r"Time: about (\d+) s.*more for 3 jobs", output)[1])
    assert guess == pytest.approx(2 * spent["copy"] + 5 * spent["reader"], abs=1.5)
    assert "Time: about" in play("--dry-run", "--seed=5")


def test_a_dry_run_trains_nothing(own_cache):
    output = caad("run", "poisoning", "--dataset", make_mnist("digits"), "--budget=6", "--dry-run")
    assert "standard has to be trained first" in output and ", 0 stored" in output
    assert not list(own_cache.rglob("*.safetensors"))


def test_a_dry_run_and_a_clean_know_all_of_a_poisoning_contest(poisoned):
    assert "Jobs: 0 to run" in poisoners.play("--dry-run")
    before = set(Path("out/store/jobs").rglob("*"))
    assert cleaned() == (0, 0)
    assert set(Path("out/store/jobs").rglob("*")) == before


def test_a_run_that_cannot_fit_says_so_first_and_a_clean_makes_room(small_disk):
    make_dataset("data", count=12, size=90)
    make_entry("defenses/reader", "defense", BY_BRIGHTNESS)
    make_entry("submissions/copy", "attack", BRIGHTEN.format(by=16))
    play("--jobs=1", "--epsilon=1,2,3,4,5,6")
    Path("out/report.html").unlink()
    before = stored()
    for options in (["--dry-run"], []):
        output = play("--jobs=1", "--epsilon=7,8,9,10,11,12", *options, code=1)
        assert "cannot fit on disk" in output and "caad clean out" in output
    assert stored() == before
    caad("clean", "out")
    play("--jobs=1", "--epsilon=7,8,9,10,11,12")


def test_a_clean_frees_what_is_unused_and_keeps_what_past_runs_show(small_contest):
    make_entry("submissions/gone", "attack", "print('farewell')" + BRIGHTEN.format(by=16))
    play()
    (past,) = Path("out/runs").iterdir()
    caad("report", past)
    files, first = {path: path.read_bytes() for path in past.iterdir()}, scores()
    (gone,) = (job["key"] for job in run_record()["jobs"] if job["entry"] == "gone")

    shutil.move("submissions/gone", "gone")
    make_entry("submissions/draft", "attack", BRIGHTEN.format(by=3))
    make_entry("submissions/stuck", "attack", "sleep 60")
    before = stored()
    with started("--jobs=2"):
        assert eventually(lambda: len(stored() - before) == 2)
    abandoned = stored() - before
    assert cleaned("--dry-run")[0] == 0
    shutil.rmtree("submissions/draft")
    shutil.rmtree("submissions/stuck")
    play()

    everything = set(Path("out").rglob("*"))
    assert cleaned("--dry-run") == (2, 1)
    assert set(Path("out").rglob("*")) == everything
    assert cleaned() == (2, 1)
    assert stored() == before and len(abandoned) == 2
    assert len([*Path("out/store/jobs", gone, "images").iterdir()]) == 3

    caad("report", past)
    assert {path: path.read_bytes() for path in past.iterdir()} == files
    assert "farewell" in caad("logs", past, "gone")
    play()
    assert entries_run() == []
    shutil.move("gone", "submissions/gone")
    play()
    assert entries_run() == ["gone"] and scores() == first


def test_a_clean_refuses_what_it_cannot_judge(small_contest):
    assert "holds no caad store" in caad("clean", "data", code=1)
    play()
    play("--seed=2")
    before = set(Path("out/store/jobs").rglob("*"))
    min(Path("out/runs").glob("*/run.json")).write_text("{")
    assert "is damaged" in caad("clean", "out", code=1)
    Path("out/store/in_use").unlink()
    assert "Run that once more" in caad("clean", "out", code=1)
    assert set(Path("out/store/jobs").rglob("*")) == before
