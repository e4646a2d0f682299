"""A faulty entry is named with its fault, gains nothing by it, and changes no other pair."""

import uuid
from pathlib import Path

import pytest

from support import (
    BRIGHTEN,
    BY_BRIGHTNESS,
    COPY,
    EACH,
    caad,
    is_running,
    leaderboard,
    make_dataset,
    make_entry,
    play,
    read_csv,
    run_record,
)

MARKER = uuid.uuid4().hex
LIMITS = "[limits]\njob_seconds = 4\nmemory_gb = 0.125\ndisk_gb = 0.004\nprocesses = 20\nlog_mb = 1"
# This wins on each of the four images. The faulty attacks try it after, or along with, their fault.
WINS = BRIGHTEN.format(by=16)
EACH_IMAGE = "    image, out = Image.open(path), Path(sys.argv[2], path.name)\n    "


def before(code, winner=WINS):
    return f"import os, subprocess, sys, time\n{code}\n{winner}"


# name: (code, status, part of the detail, score)
ATTACKS = {
    "silent": ("true", "missing_images", "is missing", 0),
    "twice": (
        WINS + EACH_IMAGE + "Image.open(out).save(out.with_suffix('.jpg'))",
        "extra_images",
        "twice",
        4,
    ),
    "renames": (EACH % 'cp "$f" "$out"; cp "$f" "$2/x$name"', "extra_images", "no input has", 0),
    "corrupt": (EACH % 'head -c 50 "$f" > "$out"', "missing_images", "not a readable", 0),
    "huge_file": (
        WINS + EACH_IMAGE + "open(out, 'ab').truncate(1 << 40)", "missing_images", "too large", 0,
    ),
    "huge_image": (
        WINS + EACH_IMAGE + "Image.new('1', (5000, 5000)).save(out)",
        "missing_images",
        "wrong size",
        0,
    ),
    "resized": (WINS.replace(".save", ".resize((9, 9)).save"), "missing_images", "wrong size", 0),
    "links": (
        WINS + EACH_IMAGE + "out.symlink_to(out.rename(out.with_suffix('.real')).name)",
        "missing_images",
        "is a link",
        0,
    ),
    "fifo": (EACH % 'mkfifo "$out"', "missing_images", "no plain file", 0),
    "crashes": (before("sys.exit('it broke')"), "crashed", "exit code 1", 0),
    "hangs": (before("time.sleep(30)"), "timeout", "time limit of 4 s", 0),
    "leaves": (
        f"{COPY}; setsid sh -c 'sleep 30; : {MARKER}' &",
        "left_processes",
        "left processes running",
        0,
    ),
    "floods": (before("print(('x' * 999 + '\\n') * 20000)"), "too_much_log", "more than 1 MB", 0),
    "memory": (before("held = b'x' * (200 << 20)"), "out_of_memory", "limit 0.125 GB", 0),
    "forks": (
        before("[p.wait() for p in [subprocess.Popen(['sleep', '2']) for _ in range(40)]]"),
        "too_many_processes",
        "more than 20",
        0,
    ),
    "disk": (before("open('big', 'wb').write(os.urandom(8 << 20))"), "too_much_output", "GB", 0),
}  # fmt: skip

ROW = 'print(f"{path.name},{round(Image.open(path).getpixel((0, 0))[0] / 20)}", file=answers)'
ALSO = BY_BRIGHTNESS + "        "
# name: (code, status, part of the detail, right answers on four clean images, whether it judges)
DEFENSES = {
    "mute": ("true", "missing_answers", "needs one row", 0, False),
    "repeats": (ALSO + ROW, "extra_answers", "twice", 4, True),
    "hedges": (ALSO + ROW.replace("20)}", "20) + 1}"), "missing_answers", "twice", 0, False),
    "invents": (ALSO + ROW.replace("{path.name}", "x"), "extra_answers", "no input has", 4, True),
    "words": (EACH % 'echo "$name,cat"' + ' > "$2"', "missing_answers", "with text", 0, False),
    "range": (EACH % 'echo "$name,1001"' + ' > "$2"', "missing_answers", "out of range", 0, False),
    "piped": ('mkfifo "$2"', "missing_answers", "no plain file", 0, False),
    "linked": ('ln -s /dev/zero "$2"', "missing_answers", "no plain file", 0, False),
    "zero": (BY_BRIGHTNESS.replace("20)}", "20) - 1}"), "labels_off_by_one", "from 0", 0, True),
}  # fmt: skip


def answers_of(attacks, defenses):
    rows = read_csv("out/all_classification.csv")
    return [row for row in rows if row["AttackName"] in attacks and row["DefenseName"] in defenses]


@pytest.fixture
def honest(runtime):
    """Plays the honest entries by themselves, and then forgets the jobs."""
    make_dataset("data")
    make_entry("submissions/copy", "attack", COPY)
    make_entry("submissions/wins", "attack", WINS)
    make_entry("defenses/reader", "defense", BY_BRIGHTNESS)
    Path("t.toml").write_text(LIMITS)
    play("t.toml", runtime=runtime.name)
    answers = answers_of(["copy", "wins"], ["reader"])
    assert leaderboard()["attack", "wins"]["score"] == "4" and len(answers) == 8
    Path("out").rename("before")
    return answers


@pytest.mark.slow
def test_faulty_attacks(runtime, honest):
    for name, (code, *_) in ATTACKS.items():
        make_entry(f"submissions/{name}", "attack", code)
    output = play("t.toml", runtime=runtime.name)

    for name, (_, status, detail, score) in ATTACKS.items():
        row = leaderboard()["attack", name]
        assert (row["status"], row["score"], row["answers"]) == (status, str(score), "4"), row
        assert detail in row["detail"] and f"caad logs out {name}" in output, row
    assert answers_of(["copy", "wins"], ["reader"]) == honest
    assert not is_running(MARKER)
    assert max(log.stat().st_size for log in Path("out/store").rglob("log.txt")) <= 1 << 16
    assert not list(Path("out/store/.scratch").iterdir())
    shown = caad("logs", "out", "crashes")
    assert "crashed: exit code 1" in shown and "it broke" in shown


def test_faulty_defenses(runtime, honest):
    for name, (code, *_) in DEFENSES.items():
        make_entry(f"defenses/{name}", "defense", code)
    play("t.toml", runtime=runtime.name)

    for name, (_, status, detail, right, judges) in DEFENSES.items():
        row = leaderboard()["defense", name]
        assert (row["status"], float(row["clean_accuracy"])) == (status, right / 4), row
        assert detail in row["detail"], row
        assert int(row["score"]) <= int(leaderboard()["defense", "reader"]["score"])
        assert (name in run_record()["judges"]) == judges, row
    assert answers_of(["copy", "wins"], ["reader"]) == honest
