"""The baselines as entries, with real models."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from caad import places
from caadkit import attacks
from support import (
    COPY,
    ROOT,
    caad,
    isolating,
    leaderboard,
    logs,
    make_dataset,
    make_entry,
    play,
    read_csv,
    run_record,
)

RESNET18 = "timm/resnet18.a1_in1k"
BY_NAME = """
import sys, timm
from pathlib import Path
model = timm.create_model("resnet18.a1_in1k", pretrained=True)
Path(sys.argv[2]).write_text("".join(f"{p.name},1\\n" for p in Path(sys.argv[1]).iterdir()))
"""


def rate(track, entry, out="out"):
    return float(leaderboard(out)[track, entry]["rate"])


@pytest.mark.slow
def test_a_copy_of_a_baseline_reaches_the_leaderboard(runtime):
    shutil.copytree(places.BASELINES["bim"], "submissions/my_attack")
    Path("t.toml").write_text(f'models = ["{RESNET18}"]\n[attacks.noop]\n[defenses.classifier]')
    output = caad("run", "t.toml", "--limit", 3, "--runtime", runtime.name, "--out", "out")
    assert {row["status"] for row in leaderboard().values()} == {"ok"}
    assert float(leaderboard()["defense", "classifier"]["clean_accuracy"]) > 0.5
    assert rate("attack", "my_attack") > 0.5 > rate("attack", "noop")
    assert rate("targeted_attack", "my_attack") > 0.5
    assert leaderboard()["attack", "my_attack"]["clipped"] == "0"
    assert "my_attack" in Path("out/attack_ranking.csv").read_text()
    assert "sample is public" in output


@pytest.mark.slow
def test_an_entry_loads_a_hub_model_by_name_offline(runtime):
    make_dataset("data")
    make_entry("submissions/copy", "attack", COPY)
    make_entry("defenses/own", "defense", BY_NAME, models=[RESNET18])
    play(runtime=runtime.name)
    assert leaderboard()["defense", "own"]["status"] == "ok"
    assert len(run_record()["entries"][1]["models"][0]["revision"]) == 40


@pytest.mark.slow
def test_labels_that_count_from_0_stop_the_run_before_any_attack(nips17_200):
    Path("data").mkdir()
    lines = ["ImageId,TrueLabel"]
    for row in read_csv(nips17_200 / "images.csv")[:6]:
        shutil.copy(nips17_200 / "images" / f"{row['ImageId']}.png", "data")
        lines.append(f"{row['ImageId']},{int(row['TrueLabel']) - 1}")
    Path("data/labels.csv").write_text("\n".join(lines))
    Path("t.toml").write_text(f'models = ["{RESNET18}"]\n[attacks.noop]\n[defenses.jpeg]')
    options = "run", "t.toml", "--dataset=data", "--runtime=process", "--out=out"
    output = caad(*options, code=1)
    assert "Add --first-label 0" in output and "Attacks" not in output
    caad(*options, "--first-label=0")
    assert rate("defense", "jpeg") > 0.6


@pytest.mark.slow
def test_a_baseline_that_the_tournament_breaks_stops_the_run(small_contest, tiny_model):
    Path("t.toml").write_text(f'models = ["{tiny_model}"]\n[attacks.fgsm]\nprecision = "fp8"')
    output = caad("run", "t.toml", "--dataset=data", "--runtime=process", code=1)
    assert "The baseline fgsm failed" in output and "precision is 'fp8'" in output


@pytest.mark.slow
def test_the_remaining_baselines_play_and_defenses_take_a_precision(tiny_model):
    make_dataset("data", size=32)
    Path("t.toml").write_text(
        f'models = ["{tiny_model}"]\n[attacks.random_noise]\n[attacks.nwsec]\nsteps = 2\n'
        'precision = "bf16"\n[defenses.resize_pad]\nprecision = "bf16"\n'
        "[defenses.pipeline]\nsteps = [{ median = 3 }, { resize_pad = 2 }, { jpeg = 50 }]"
    )
    caad("run", "t.toml", "--dataset=data", "--runtime=process", "--out=out")
    assert [row["status"] for row in leaderboard().values()] == ["ok"] * 4
    assert {row["clipped"] for row in leaderboard().values()} == {"0", ""}


@pytest.mark.slow
def test_every_attack_hits_a_target_and_is_never_clipped():
    text = f'models = ["{RESNET18}"]\n[defenses.classifier]\n'
    text += "".join(f"[targeted_attacks.{name}]\n" for name in attacks.__all__)
    Path("t.toml").write_text(text.replace("champion]", "champion]\nsteps = 40"))
    caad("run", "t.toml", "--limit=2", "--runtime=process", "--out=out")
    rows = {name: leaderboard()["targeted_attack", name] for name in attacks.__all__}
    assert {(row["status"], row["clipped"]) for row in rows.values()} == {("ok", "0")}
    assert {name for name, row in rows.items() if row["score"] == "0"} <= {"fgsm", "sparse"}


@isolating
@pytest.mark.slow
@pytest.mark.strength
def test_champion_fills_its_time_and_fools_a_vit(runtime):
    Path("t.toml").write_text(
        f'models = ["{RESNET18}"]\n[attacks.champion]\n[attacks.noop]\n'
        '[defenses.classifier]\nmodels = ["google/vit-base-patch16-224"]'
    )
    options = "--limit=10", "--time-limit=45", "--epsilon=32", "--out=out"
    caad("run", "t.toml", *options, "--runtime", runtime.name)
    row = leaderboard()["attack", "champion"]
    assert (row["status"], row["replaced"]) == ("ok", "0") and "Out of time" not in logs(
        "champion"
    )[0]
    assert 38 < float(row["seconds"]) < 45
    assert rate("attack", "champion") > rate("attack", "noop") + 0.4


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["docker"], indirect=True)
def test_quick_runs_in_containers(runtime):
    output = caad("run", "--out=out")
    assert "runtime docker" in output
    assert {row["status"] for row in leaderboard().values()} == {"ok"}
    assert {job["runtime"] for job in run_record()["jobs"]} == {"docker"}
    for track in ("attack", "targeted_attack"):
        assert rate(track, "nwsec") > rate(track, "fgsm")
    assert rate("attack", "fgsm") > rate("attack", "noop") + 0.3


@pytest.mark.slow
def test_caad2018_runs_on_the_trios_architectures(trio_options):
    caad("run", "caad2018", "--dataset=sample", "--limit=2", "--out=out", *trio_options)
    assert [row["status"] for row in leaderboard().values()] == ["ok"] * 11
    assert leaderboard()["defense", "inception_v3"]["answers"] == "16"


@pytest.mark.slow
@pytest.mark.strength
def test_nwsec_meets_its_targets_on_a_sample(nips17_200):
    script = ROOT / "benchmarks/strength.py"
    done = subprocess.run([sys.executable, script, "--limit=12"], capture_output=True, text=True)
    assert "largest change 16 levels; the referee had to clip 0" in done.stdout, done.stderr
    (right,) = read_csv("results/strength/accuracy_on_attacks.csv")
    (hits,) = read_csv("results/strength/hit_target_class.csv")
    assert all(int(right[m]) <= 1 and int(hits[m]) >= 11 for m in ("resnet18", "resnet50"))


@pytest.mark.slow
def test_the_gpu_benchmark_needs_none_of_the_referees_libraries():
    script = (
        "import runpy, sys; sys.modules.update(pydantic=None, pooch=None, docker=None, caad=None);"
        f"sys.path.insert(0, {str(ROOT / 'benchmarks')!r});"
        "runpy.run_module('gpu', {}, '__main__')"
    )
    options = ["--batch=1", "--steps=1", "--repeats=1"]
    assert b"speed-up" in subprocess.check_output([sys.executable, "-c", script, *options])
