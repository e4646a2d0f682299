"""Slots, the order of launches, and input folders that are lent again."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import cards
from caad.devices import Devices
from caad.executors import local
from caad.executors.executor import Order
from support import (
    ANSWER_ONE,
    BRIGHTEN,
    BY_BRIGHTNESS,
    COPY,
    logs,
    make_dataset,
    make_entry,
    play,
    run_record,
)


@pytest.mark.parametrize("runtime", ["process", "sandbox"], indirect=True)
def test_each_running_job_has_a_gpu_and_cores_of_its_own(runtime, outside_tmp):
    make_dataset("data")
    cards.make_tellers(outside_tmp)
    output = play("--device=auto", runtime=runtime.name, env=cards.two_cards(outside_tmp))
    assert "on 2 × Card" in output
    cards.assert_each_had_its_own(runtime.name)


def test_a_defense_starts_while_another_attack_still_runs():
    """The slow attack ends only once the defense has seen the quick one's images."""
    make_dataset("data")
    seen = {"SEEN": str(Path("seen").resolve())}
    make_entry("submissions/bright", "attack", BRIGHTEN.format(by=16))
    make_entry("submissions/slow", "attack", f'until [ -e "$SEEN" ]; do sleep 0.05; done; {COPY}')
    tell = "import os\nif Image.open(path).getpixel((0, 0))[1] > 100: open(os.environ['SEEN'], 'w')"
    make_entry("defenses/reader", "defense", BY_BRIGHTNESS + tell)
    assert "timeout" not in play("--jobs=2", "--time-limit=10", env=seen)


def test_one_slot_has_the_next_launch_laid_out_while_an_entry_runs():
    make_dataset("data")
    waits = "until [ $(ls -d ../../*/code | wc -l) = 2 ]; do sleep 0.05; done"
    make_entry("submissions/first", "attack", f'[ -e "$SEEN" ] || {waits}; touch "$SEEN"; {COPY}')
    shutil.copytree("submissions/first", "submissions/second")
    Path("submissions/second/other").touch()
    make_entry("defenses/one", "defense", ANSWER_ONE)
    output = play("--jobs=1", "--time-limit=10", env={"SEEN": str(Path("seen").resolve())})
    assert "timeout" not in output


@pytest.mark.parametrize(
    "deed",
    [
        'f=$(ls "$1"/* | head -1); cp -p $f kept; echo >> $f; touch -r kept $f',
        'rm "$(ls "$1"/* | head -1)"',
        'echo > "$1"/extra.png',
        'mv "$1" "$1.mine"; mkdir "$1"',
    ],
    ids=["rewrites", "removes", "adds", "swaps"],
)
def test_what_an_entry_does_to_its_input_reaches_no_other(deed):
    make_dataset("data")
    make_entry("submissions/copy", "attack", COPY)
    for number in range(4):
        tell = f'cat "$1"/* | md5sum; {ANSWER_ONE}; {deed} # {number}'
        make_entry(f"defenses/d{number}", "defense", tell)
    play("--jobs=1")
    assert len({log for number in range(4) for log in logs(f"d{number}")}) == 1


def test_defenses_get_the_same_files_without_a_copy_for_each(runtime):
    make_dataset("data")
    make_entry("submissions/copy", "attack", COPY)
    for number in range(5):
        make_entry(f"defenses/d{number}", "defense", f'stat -c %z "$1"/*; {ANSWER_ONE} # {number}')
    play("--jobs=1", runtime=runtime.name)
    assert len({log for number in range(5) for log in logs(f"d{number}")}) <= 2


def test_a_large_data_set_is_cut_the_same_way_whatever_the_slots():
    Path("data").mkdir()
    for number in range(1100):
        pixels = np.full((1, 1, 3), (20, number // 256, number % 256), np.uint8)
        Image.fromarray(pixels).save(f"data/{number}.png")
    rows = "".join(f"{number},1,2\n" for number in range(1100))
    Path("data/images.csv").write_text(f"ImageId,TrueLabel,TargetClass\n{rows}")
    make_entry("submissions/copy", "attack", COPY)
    make_entry("defenses/one", "defense", ANSWER_ONE)
    play("--jobs=1")
    play("--jobs=2", "--out=two")
    one, two = ([(j["key"], j["images"]) for j in run_record(o)["jobs"]] for o in ("out", "two"))
    assert one == two and [images for _, images in one] == [1000, 100, 1000, 100]


@pytest.mark.parametrize(
    ("crowd", "images", "baseline", "jobs", "cores"),
    [
        (3, 200, True, None, 4),
        (4, 200, True, None, 2),
        (3, 20, True, None, 2),
        (3, 200, False, None, 2),
        (3, 200, True, 2, 2),
    ],
)
def test_a_few_long_launches_of_baselines_take_turns_on_all_cores(
    monkeypatch, tmp_path, crowd, images, baseline, jobs, cores
):
    def held(self, order, claim, *rest):
        with claim as slot:
            return slot.cores

    monkeypatch.setattr(local, "memory_gb", lambda: 16)
    monkeypatch.setattr(local.Station, "attempt", held)
    executor = local.LocalExecutor(Mock(cores=range(4)), Devices("cpu"), tmp_path, jobs)
    entry = Mock(baseline=baseline, metadata=Mock(uses_deadline=False))
    launch = (Mock(images=images, player=Mock(effort=47, entry=entry)),)
    assert len(executor.attempt(Order(launch, crowd, False, False), *[None] * 3)) == cores
