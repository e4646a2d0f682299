"""caad.run and caad.load, as a notebook uses them."""

import re
from pathlib import Path

import numpy as np
import pytest

import caad
import support
from caad.runtimes import choice
from league import SEED

HERE = {"runtime": "process", "device": "cpu", "dataset": Path("data")}


def test_a_call_gives_the_commands_results_from_the_same_jobs(league, capsys):
    before = caad.load("out")
    epsilon = np.array([4, 16])
    results = caad.run(out="out", baselines=False, epsilon=epsilon, seed=SEED, quiet=True, **HERE)
    assert capsys.readouterr() == ("", "") and support.entries_run() == []
    assert results.leaderboard == before.leaderboard == caad.load("out").leaderboard
    assert results.pairs == before.pairs and results.by_epsilon == before.by_epsilon
    assert results.standing("attack", "bright").transfer_rate == 0.125
    assert "| 1 | bright | 12 | 25.0% |" in results._repr_markdown_()
    assert results.write_report(public=True) == Path("out/public/report.html")
    assert eval(results.record["settings"]["call"]).leaderboard == results.leaderboard


def test_a_dict_is_a_tournament(small_contest, capsys):
    attacks = {"mine": {"entry": Path("submissions/copy")}}
    results = caad.run({"attacks": attacks}, entries="defenses/reader", **HERE)
    assert [(row.entry, row.rate) for row in results.leaderboard] == [("mine", 0), ("reader", 1)]
    assert results.folder == Path("results/tournament") and "Attacks" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"epsilom": {}}, "epsilom: unknown key"),
        ({"epsilon": 0.3}, "epsilon"),
        ({"runtime": "podman"}, "one of auto, docker, sandbox, process"),
        ({"jobs": 0}, "at least 1"),
        ({"gpus": "all"}, "gpus"),
        ({"trust": "nobody"}, "nobody"),
    ],
)
def test_a_bad_argument_is_named(small_contest, given, message):
    with pytest.raises(caad.CaadError, match=message):
        caad.run({}, **HERE | given)


def test_untrusted_code_needs_consent_in_pythons_words(small_contest, monkeypatch):
    def lacking(_):
        raise caad.CaadError("no bubblewrap")

    monkeypatch.setenv("DOCKER_HOST", f"unix://{Path.cwd()}/none.sock")
    monkeypatch.setattr(choice, "SandboxRuntime", lacking)
    with pytest.raises(caad.CaadError, match=re.escape("add trust=['copy', 'reader']")):
        caad.run({}, dataset="data")
