"""One entry under a grid of values."""

from pathlib import Path

import pytest

from caad.errors import CaadError
from caad.tournament import load_tournament
from support import caad, entries_run, leaderboard, make_entry
from test_tournaments import lineup

BY_PARAMETER = """
import json, os, sys
from pathlib import Path
from PIL import Image
by = json.loads(os.environ["CAAD_PARAMS"])["by"]
for path in Path(sys.argv[1]).glob("*.png"):
    Image.open(path).point(lambda value: value + by).save(Path(sys.argv[2], path.name))
"""


def test_a_sweep_enters_every_combination_with_the_fixed_values():
    entries = lineup("[attacks.nwsec]\nsteps = 3\nsweep = { step = [2, 4], sigma = [0, 1.5] }")
    found = {e.name: [e.params[key] for key in ("steps", "step", "sigma")] for e in entries}
    assert found == {
        "nwsec:step=2:sigma=0": [3, 2, 0],
        "nwsec:step=2:sigma=1.5": [3, 2, 1.5],
        "nwsec:step=4:sigma=0": [3, 4, 0],
        "nwsec:step=4:sigma=1.5": [3, 4, 1.5],
    }


def test_models_can_be_swept():
    entries = lineup('[attacks.bim]\nsweep.models = [["a/b"], ["a/b", "a/c"]]')
    assert [entry.models for entry in entries] == [["a/b"], ["a/b", "a/c"]]


def test_a_swept_judge_stands_for_all_its_variants():
    Path("t.toml").write_text('judges = ["jpeg"]\n[defenses.jpeg]\nsweep.quality = [50, 90]')
    assert load_tournament("t.toml", {}).rules.judges == ["jpeg:quality=50", "jpeg:quality=90"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sweep = {}", "sweep is empty"),
        ("sweep.steps = []", "no value for steps"),
        ("sweep.steps = 3", "sweep.steps: .*list"),
        ("sweep.steps = [3, 3]", "steps = 3 2 times"),
        ("sweep.steps = [3, 2.5]", "steps is 2.5"),
        ("sweep.stepz = [3]", "'stepz'"),
        ("steps = 2\nsweep.steps = [3]", "both set and swept"),
        ("sweep.trusted = [true]", "trusted cannot be swept"),
        ('sweep.steps = [3]\n[attacks."bim:steps=3"]', "two entries are named bim:steps=3"),
        (f"sweep.steps = {[*range(999)]}\nsweep.step = {[*range(999)]}", "998,001 combinations"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_in_a_sweep_is_named(text, message):
    with pytest.raises(CaadError, match=message):
        lineup(f"[attacks.bim]\n{text}")


def test_variants_are_ranked_and_a_wider_grid_plays_only_the_new_ones(small_contest):
    make_entry("lamp", "attack", BY_PARAMETER, params={"by": 0})

    def play(values):
        Path("t.toml").write_text(f'[attacks.lamp]\nentry = "./lamp"\nsweep.by = {values}')
        caad("run", "t.toml", "--dataset=data", "--runtime=process", "--out=out")

    play([2])
    play([2, 15])
    assert entries_run() == ["lamp:by=15", "reader"]
    assert [leaderboard()["attack", f"lamp:by={by}"]["score"] for by in (2, 15)] == ["0", "4"]
