"""The figures of the contest in league.py, in each place that shows them."""

import json
import re
from pathlib import Path

import pytest

from caad import run
from league import SEED
from support import BY_BRIGHTNESS, caad, entries_run, leaderboard, make_entry, play, read_csv

pytestmark = pytest.mark.usefixtures("league")


def play_again(*arguments):
    return play("--epsilon=4,16", f"--seed={SEED}", *arguments)


def figures(track, entry, names):
    return [leaderboard()[track, entry][name] for name in names.split()]


def test_an_attacks_figures():
    rates = "rate white_box_rate transfer_rate success_on_correct rate_at_4 rate_at_16"
    expected = [12 / 48, 8 / 16, 4 / 32, 8 / 44, 2 / 24, 10 / 24]
    assert list(map(float, figures("attack", "bright", rates))) == pytest.approx(expected, abs=1e-6)
    assert figures("attack", "bright", "worst_case worst_opponent") == ["0.0", "floor"]
    assert figures("attack", "bright", "linf rms") == ["16", "10.0"]
    assert figures("attack", "copy", "linf rms white_box_rate") == ["0", "0.0", ""]
    assert figures("targeted_attack", "bright", "score transfer_rate") == ["8", "0.0"]


def test_a_defenses_figures():
    names = "rate clean_accuracy survival white_box_rate transfer_rate worst_case worst_opponent"
    assert figures("defense", "rounder", names) == [
        "0.75",
        "1.0",
        "0.0",
        "0.5",
        "1.0",
        "0.5",
        "bright",
    ]
    assert figures("defense", "patchy", "rate clean_accuracy survival") == ["0.75"] * 3
    seconds, each = map(float, figures("defense", "floor", "seconds seconds_per_image"))
    assert each == pytest.approx(seconds / 24, abs=0.001)  # Three distinct batches of eight.


def test_entries_with_the_same_output_share_rank_range_and_interval():
    names = "rank rank_low rank_high ci_low ci_high"
    assert figures("attack", "copy", names) == figures("attack", "crash", names)
    assert figures("attack", "copy", names)[:3] == ["2", "2", "3"]
    assert figures("defense", "floor", "rate ci_high") == ["1.0", "1.0"]
    assert float(leaderboard()["defense", "floor"]["ci_low"]) < 0.8


def test_the_figures_per_epsilon_and_per_pair_add_up():
    levels, pairs = read_csv("out/by_epsilon.csv"), read_csv("out/pairs.csv")
    assert (len(levels), len(pairs)) == (7 * 2, 4 * 3 * 2)
    for level in levels:
        side = "defense" if level["track"] == "defense" else "attack"
        ours = [p for p in pairs if (p[side], p["epsilon"]) == (level["entry"], level["epsilon"])]
        points = [p["correct"] for p in ours if side == "defense"]
        points += [p["score"] for p in ours if p["track"] == level["track"]]
        assert sum(map(int, points)) == int(level["score"])
    sizes = [(level["linf"], level["rms"]) for level in levels if level["entry"] == "bright"]
    assert sizes == [("4", "4.0"), ("16", "16.0")] * 2
    white_box = {(p["attack"], p["defense"]) for p in pairs if p["white_box"] == "True"}
    assert white_box == {("bright", "rounder")}


def test_terminal_markdown_and_json_show_the_same_figures(league):
    (row, *_) = json.loads(caad("leaderboard", "out", "--format=json"))
    assert {key: str(value) for key, value in row.items() if value is not None}.items() >= {
        (key, value) for key, value in leaderboard()["attack", "bright"].items()
        if value and not key.startswith("rate_at")
    }  # fmt: skip
    assert [level["score"] for level in row["by_epsilon"]] == [2, 10]
    interval = f"{100 * row['ci_low']:.1f}-{row['ci_high']:.1%}"
    for text in league, caad("leaderboard", "out", "--format=markdown"):
        words = re.sub(r"[ |]+", " ", text)
        assert f"1 bright 12 25.0% {interval} 1 12.5% {row['seconds_per_image']:.3f} ok" in words
        assert "bright 18.2% 50.0% 0.0% floor 16 10.0" in words
        assert "eps 4 eps 16" in words and "bright 8.3% 41.7%" in words
        assert "Every pair" not in text


def test_it_is_said_when_every_pair_is_white_box():
    output = play_again("--entries=submissions/bright", "--entries=defenses/rounder")
    assert output.count("Every pair is white-box") == 3
    output = play_again("--entries=submissions", "--entries=defenses/rounder")
    assert "Every pair of bright is white-box" in output


def test_only_opponents_that_count_enter_any_figure():
    make_entry("defenses/mute", "defense", "true")
    Path("submissions/teams.json").write_text('{"bright": "red"}')
    Path("defenses/teams.json").write_text('{"rounder": "red"}')
    play_again()
    names = "answers rate white_box_rate success_on_correct"
    assert figures("attack", "bright", names) == ["32", "0.125", "", "0.0"]
    assert figures("defense", "rounder", "survival worst_opponent") == ["1.0", "copy"]
    assert figures("defense", "mute", "judge") == ["False"]
    pairs = [pair for pair in read_csv("out/pairs.csv") if pair["attack"] == "bright"]
    counts = {p["defense"]: p["scores_attack"][0] + p["scores_defense"][0] for p in pairs}
    assert counts == {"floor": "TT", "patchy": "TT", "mute": "FT", "rounder": "FF"}


def test_jobs_stored_without_their_sizes_are_measured_and_not_run_again():
    for path in Path("out/store/jobs").glob("*/record.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps({k: v for k, v in record.items() if k not in ("linf", "rms")}))
    play_again()
    assert entries_run() == [] and figures("attack", "bright", "linf rms") == ["16", "10.0"]
    assert any('"linf": 16' in p.read_text() for p in Path("out/store/jobs").glob("*/record.json"))


def test_a_large_run_lists_its_answers_only_if_asked(monkeypatch):
    monkeypatch.setattr("caad.evasion.schedule.MOST_ROWS_UNASKED", 191)
    path, before = Path("out/all_classification.csv"), read_csv("out/all_classification.csv")
    rules = {"dataset": "data", "epsilon": [4, 16], "seed": SEED}
    results = run(rules, out="out", runtime="process", device="cpu")
    assert "192 rows" in " ".join(results.record["notes"]) and not path.exists()
    run(rules, out="out", runtime="process", device="cpu", all_classifications=True)
    assert read_csv(path) == before


def test_a_defense_that_is_never_right_leaves_the_success_on_correct_empty():
    make_entry("wrong", "defense", BY_BRIGHTNESS.replace("/ 20", "/ 2000"))
    play_again("--entries=submissions/copy", "--entries=wrong")
    assert figures("attack", "copy", "rate success_on_correct") == ["1.0", ""]
