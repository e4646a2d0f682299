"""A run does the jobs that the store lacks, and no others."""

import shutil
import stat
from pathlib import Path

import pytest

from caad import batch
from caad.options import Options
from caad.referee import run_tournament
from caad.reporter import Reporter
from caad.tournament import load_tournament
from support import ANSWER_ONE, BRIGHTEN, COPY, entries_run, leaderboard, make_entry, play

pytestmark = pytest.mark.usefixtures("small_contest")


def test_a_second_run_starts_no_job_and_keeps_the_first_runs_results():
    play()
    first = leaderboard()
    play()
    assert entries_run() == []
    assert [leaderboard(run) for run in Path("out/runs").iterdir()] == [first, first]
    assert stat.S_IMODE(Path("out/store").stat().st_mode) == 0o700


@pytest.mark.slow
def test_a_new_or_edited_entry_runs_only_its_own_row_or_column(runtime):
    make_entry("defenses/other", "defense", ANSWER_ONE)
    play(runtime=runtime.name)
    play(runtime=runtime.name)
    assert entries_run() == []
    make_entry("submissions/late", "attack", BRIGHTEN.format(by=16))
    play(runtime=runtime.name)
    assert entries_run() == ["late", "other", "reader"]
    make_entry("defenses/reader", "defense", f"{ANSWER_ONE}; true")
    play(runtime=runtime.name)
    assert entries_run() == ["reader", "reader"]


def test_an_entrys_name_and_caches_are_no_part_of_its_key():
    play()
    folder = Path("submissions/copy").rename("submissions/renamed")
    (folder / "__pycache__").mkdir()
    (folder / "__pycache__" / "main.pyc").write_text("cache")
    play()
    assert entries_run() == []
    assert ("attack", "renamed") in leaderboard()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--epsilon", 8], ["copy"]),
        (["--seed", 1], ["copy", "reader"]),
        (["--rerun", "reader"], ["reader"]),
        (["--time-limit", 20], []),
    ],
)
def test_what_an_option_changes_is_run_again(options, expected):
    play()
    play(*options)
    assert entries_run() == expected


def test_new_labels_change_the_score_and_new_targets_the_targeted_job():
    make_entry("submissions/aimed", "targeted_attack", COPY)
    play()
    labels = Path("data/images.csv")
    labels.write_text(labels.read_text().replace("photo1,1,2", "photo1,9,1"))
    play()
    assert entries_run() == ["aimed"]
    assert leaderboard()["attack", "copy"]["score"] == "1"


def test_weights_overwritten_in_place_are_noticed():
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    Path("t.toml").write_text('models = ["./model"]')
    make_entry("submissions/copy", "attack", COPY, needs_models=True)
    for weights in ("one", "two"):
        Path("model/model.safetensors").write_text(weights)
        play("t.toml")
    assert entries_run() == ["copy"]


def test_an_entry_that_works_to_a_deadline_runs_again_under_another():
    make_entry("submissions/copy", "attack", COPY, uses_deadline=True)
    play()
    play("--time-limit", 500)
    assert entries_run() == ["copy"]


def test_a_failure_is_kept_until_it_is_rerun():
    flag = Path("mended").resolve()
    make_entry("submissions/copy", "attack", f"[ -e {flag} ] && {COPY}")
    play()
    flag.touch()
    play()
    assert leaderboard()["attack", "copy"]["status"] == "crashed"
    play("--rerun", "failed")
    assert leaderboard()["attack", "copy"]["status"] == "ok"


def test_an_entry_edited_during_the_run_stops_it():
    script = Path("defenses/reader/main.py").resolve()
    edit = f"open('{script}', 'a').write('#')"
    make_entry("submissions/copy", "attack", BRIGHTEN.format(by=16) + edit)
    assert "main.py changed during the run" in play(code=1)


def test_weights_overwritten_during_a_job_stop_the_run_and_store_nothing():
    weights = Path("model/model.safetensors").resolve()
    weights.parent.mkdir()
    weights.write_text("one")
    Path("model/config.json").write_text("{}")
    Path("t.toml").write_text('models = ["./model"]')
    code = f"grep -q one {weights} && echo two > {weights}; {COPY}"
    make_entry("submissions/copy", "attack", code, needs_models=True)
    assert "model.safetensors changed during the run" in play("t.toml", code=1)
    weights.write_text("one")
    assert "changed during the run" in play("t.toml", code=1)


def test_a_stored_job_whose_images_were_lost_is_run_again():
    make_entry("submissions/copy", "attack", BRIGHTEN.format(by=16))
    play()
    before = leaderboard()["attack", "copy"]["score"]
    for path in Path("out/store/jobs").glob("*/images/*"):
        path.write_bytes(b"")
    play("--rerun", "reader")
    assert "copy" in entries_run()
    assert leaderboard()["attack", "copy"]["score"] == before == "4"


def test_files_that_are_not_ours_are_not_overwritten():
    Path("out").mkdir()
    Path("out/leaderboard.csv").write_text("mine")
    assert "leaderboard.csv" in play(code=1)
    assert Path("out/leaderboard.csv").read_text() == "mine"


def test_an_output_that_somebody_edited_is_kept():
    play()
    Path("out/notes.txt").write_text("mine")
    Path("out/leaderboard.csv").write_text("with grades")
    assert "was not as caad wrote it" in play()
    assert [path.read_text() for path in Path("out/runs").glob("*/found/*")] == ["with grades"]
    assert Path("out/notes.txt").read_text() == "mine"
    assert "was not as caad wrote it" not in play("--epsilon", 8)


def test_the_store_can_be_deleted_to_free_the_disk():
    play()
    shutil.rmtree("out/store")
    play()
    assert entries_run() == ["copy", "reader"]
    assert len(list(Path("out/runs").iterdir())) == 2


def test_a_store_of_another_format_is_left_alone():
    play()
    Path("out/store/format").write_text("caad store 999")
    assert "caad store 999" in play(code=1)


def test_cutting_the_data_into_batches_changes_no_answer(monkeypatch):
    make_entry("submissions/bright", "targeted_attack", BRIGHTEN.format(by=16))
    play()
    monkeypatch.setattr(batch, "BATCH_IMAGES", 3)
    tournament = load_tournament("quick", {"dataset": str(Path("data").resolve())})
    options = Options(out=Path("cut"), baselines=False, runtime="process", device="cpu")
    run_tournament(tournament, options, Reporter())
    assert entries_run("cut").count("bright") == 2
    name = "all_classification.csv"
    assert Path("cut", name).read_text() == Path("out", name).read_text()
