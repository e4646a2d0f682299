"""What the three commands print."""

import json
import subprocess
import sys
from pathlib import Path

from support import BRIGHTEN, COPY, caad, leaderboard, make_entry, play

COLUMNS = "track,rank,entry,score,rate,ci_low,ci_high,worst_case,status,seconds,"


def test_a_run_shows_progress_and_three_leaderboards_that_can_be_printed_again(small_contest):
    make_entry("submissions/bright", ["attack", "targeted_attack"], BRIGHTEN.format(by=16))
    output = play()
    assert "s left" in output
    again = caad("leaderboard", "out")
    assert again in output
    assert all(title in again for title in ("Non-targeted attacks", "Targeted attacks", "Defenses"))

    text = Path("out/leaderboard.csv").read_text()
    assert text.startswith(COLUMNS)
    assert caad("leaderboard", "out", "--format", "csv") == text
    rows = json.loads(caad("leaderboard", "out", "--format", "json", "--track", "attack"))
    assert [(r["rank"], r["entry"], r["rate"]) for r in rows] == [(1, "bright", 1), (2, "copy", 0)]
    assert "| 1 | bright | 4 | 100.0% |" in caad("leaderboard", "out", "--format", "markdown")


def test_an_entrys_name_stays_text(small_contest):
    for name in ("=1+1", "[red]a,b|中", "x\x1b[2Jy", "two\nlines", "latin\udce9"):
        make_entry(Path("submissions", name), "attack", COPY)
    output = play()
    assert "[red]a,b|中" in output and "\x1b" not in output
    assert {("attack", "'=1+1"), ("attack", "[red]a,b|中")} < leaderboard().keys()
    for path in Path("out").glob("*.csv"):
        assert not any(line.startswith("=") for line in path.read_text().splitlines())
    assert r"\[red\]a,b\|中" in caad("leaderboard", "out", "--format", "markdown")
    assert r"a,b|\u4e2d" in caad("leaderboard", "out", env={"PYTHONIOENCODING": "ascii"})


def test_leaderboard_says_when_there_is_no_run():
    assert "no finished run" in caad("leaderboard", ".", code=1)


def test_list_shows_what_can_be_played(small_contest):
    output = caad("list")
    assert all(name in output for name in ("caad2018", "nips17", "nwsec", "steps=15", "reader"))


def test_the_command_starts_without_the_heavy_libraries():
    script = "import sys, caad.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "typer" in loaded
    assert not {"torch", "numpy", "pydantic", "docker", "cv2"} & set(loaded)
