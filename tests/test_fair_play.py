"""An entry's faults cost that entry alone, and it learns nothing that it should not."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support import (
    ANSWER_ONE,
    BRIGHTEN,
    BY_BRIGHTNESS,
    COPY,
    caad,
    leaderboard,
    logs,
    make_entry,
    play,
    read_csv,
    run_record,
)

pytestmark = pytest.mark.usefixtures("small_contest")


def test_output_is_clipped_to_each_epsilon_and_one_input_scores_once():
    twice = (
        BRIGHTEN.format(by=60) + '    Image.open(path).save(Path(sys.argv[2], path.stem + ".jpg"))'
    )
    make_entry("submissions/greedy", "targeted_attack", twice)
    play("--epsilon", "4,16")
    row = leaderboard()["targeted_attack", "greedy"]
    assert (row["score"], row["answers"], row["clipped"]) == ("4", "8", "8")
    assert "by up to 56 levels" in row["detail"]
    rows = [row for row in read_csv("out/all_classification.csv") if row["AttackName"] == "greedy"]
    assert {row["Epsilon"] for row in rows if row["PredictedLabel"] == row["TargetClass"]} == {"16"}


def test_a_defense_that_skips_an_answer_keeps_its_points_and_scores_no_attack():
    make_entry("defenses/lazy", "defense", BY_BRIGHTNESS.replace("/ 20)}", "/ 20) % 4 or 'cat'}"))
    output = play()
    lazy = leaderboard()["defense", "lazy"]
    assert (lazy["status"], lazy["score"]) == ("missing_answers", "3")
    assert leaderboard()["attack", "copy"]["score"] == "0"
    assert "scores no attack" in lazy["detail"] and "scores no attack" in output
    assert run_record()["judges"] == ["reader"]

    Path("fixed.toml").write_text('judges = ["lazy"]')
    play("fixed.toml")
    assert leaderboard()["attack", "copy"]["score"] == "1"


def test_with_no_judge_the_attacks_are_unscored():
    make_entry("defenses/reader", "defense", "exit 1")
    assert "No defense qualifies" in play(code=1)
    assert leaderboard()["attack", "copy"]["status"] == "unscored"
    assert read_csv("out/attack_ranking.csv") == []


def test_a_time_out_is_tried_once_more_and_then_stored():
    tries = Path("tries").resolve()
    make_entry("submissions/hangs", "attack", f"echo >> {tries}; sleep 30")
    play("--time-limit", 1.5)
    assert leaderboard()["attack", "hangs"]["status"] == "timeout"
    assert "hangs (attack) failed earlier" in play("--time-limit", 1.5)
    assert tries.read_text() == "\n\n"


def test_entries_that_cannot_play_are_listed_and_the_rest_play_on():
    make_entry("submissions/typo", "attack", COPY, entry_point="absent.sh")
    make_entry("submissions/escapes", "attack", COPY, entry_point="../copy/run.sh")
    make_entry("submissions/peeks", "attack", COPY, models=["../../data"])
    (make_entry("submissions/links", "attack", COPY) / "data").symlink_to("../../data")
    (make_entry("defenses/garbled", "defense", ANSWER_ONE) / "metadata.json").write_text("{type:")
    Path("defenses/empty").mkdir()
    Path("defenses/empty/root").symlink_to("/")
    make_entry("submissions/wordy", "attack", COPY, params={"text": "x"})
    (make_entry("submissions/long", "attack", COPY) / (("d" * 250 + "/") * 5)).mkdir(parents=True)
    (make_entry("submissions/loops", "attack", COPY, models=["./m"]) / "m").symlink_to("m")
    make_entry("submissions/names", "attack", COPY, models=["./" + "m" * 300])
    many = make_entry("submissions/many", "attack", COPY, models=["."])
    for name in ["config.json", *(f"{number}.safetensors" for number in range(40))]:
        (many / name).write_text("{}")
    Path("submissions/team").mkdir()
    Path("submissions/team/borrows").symlink_to("../copy")
    path = Path("submissions/wordy/metadata.json")
    path.write_text(path.read_text().replace('"x"', '"%s"' % ("\U0001f600" * 12000)))
    (make_entry("submissions/deep", "attack", COPY) / ("d/" * 120)).mkdir(parents=True)
    play()
    reasons = {key: row["detail"] for key, row in leaderboard().items() if not row["rank"]}
    expected = {
        ("attack", "typo"): "absent.sh does not exist",
        ("attack", "escapes"): "not inside the entry",
        ("attack", "peeks"): "outside the entry",
        ("attack", "links"): "stay inside the entry",
        ("attack", "wordy"): "params: Value error, they take more than",
        ("attack", "deep"): "more than 100 levels",
        ("attack", "long"): "1000 bytes",
        ("attack", "loops"): "no folder",
        ("attack", "names"): "cannot be had",
        ("attack", "many"): "more than 32 files",
        ("attack", "borrows"): "a link inside a team's folder",
        ("defense", "garbled"): "Invalid JSON",
        ("defense", "empty"): "no metadata.json",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[key] in reasons[key] for key in expected), reasons


def test_only_a_trusted_defense_sees_two_versions_of_an_image_at_once():
    make_entry("submissions/bright", "attack", BRIGHTEN.format(by=16))
    make_entry("defenses/counter", "defense", f'ls "$1" | wc -l; {ANSWER_ONE}', trusted=True)
    play()
    assert [int(log) for log in logs("counter")] == [4, 4]
    apart = leaderboard()["defense", "counter"]["score"]
    play("--trust", "counter", "--rerun", "counter", "--first-label", 1)
    assert [int(log) for log in logs("counter")] == [8, 8]
    assert leaderboard()["defense", "counter"]["score"] == apart
    play()
    assert [int(log) for log in logs("counter")] == [4, 4]


def test_an_entry_cannot_stop_the_run_by_claiming_that_the_disk_is_full():
    Path("t.toml").write_text("[limits]\ndisk_gb = 1e9")
    make_entry("submissions/cries", "attack", "echo No space left on device; exit 1")
    play("t.toml")
    assert leaderboard()["attack", "cries"]["status"] == "crashed"


def test_if_a_shared_launch_fails_each_job_runs_alone():
    make_entry("submissions/bright", "attack", BRIGHTEN.format(by=16))
    make_entry("defenses/small", "defense", f'[ $(ls "$1" | wc -l) -le 4 ] && {ANSWER_ONE}')
    assert "one batch at a time" in play("--trust", "small", "--first-label", 1)
    assert leaderboard()["defense", "small"]["status"] == "ok"


def test_a_teams_own_pairs_are_shown_but_not_scored():
    make_entry("defenses/friend", "defense", ANSWER_ONE)
    Path("teams.toml").write_text(
        '[attacks.copy]\nentry = "submissions/copy"\nteam = "red"\n'
        '[defenses.friend]\nentry = "defenses/friend"\nteam = "red"\n'
    )
    play("teams.toml")
    row = leaderboard()["attack", "copy"]
    assert (row["score"], row["answers"]) == ("0", "4")
    assert read_csv("out/accuracy_on_attacks.csv") == [{"": "copy", "friend": "1", "reader": "4"}]


def test_without_isolation_a_stranger_stops_the_run_and_the_printed_command_goes_on():
    Path("bin").mkdir()
    for program in ("cp", "rm", "chmod"):
        Path("bin", program).symlink_to(shutil.which(program))
    bare = {"PATH": str(Path("bin").resolve()), "DOCKER_HOST": f"unix://{Path('none').resolve()}"}

    output = play(runtime="auto", env=bare, code=1)
    assert not list(Path("out/store/jobs").iterdir())
    printed = output.strip().splitlines()[-1].split()
    assert printed[-4:] == ["--trust", "copy", "--trust", "reader"]
    assert "not isolated" in caad(*printed[3:], env=bare)
    assert {row["isolated"] for row in leaderboard().values()} == {"False"}


def test_results_may_not_lie_inside_an_entry():
    assert "inside the entry copy" in play("--out", "submissions/copy/results", code=1)


def test_a_model_that_the_hub_lacks_costs_its_team_alone_and_no_token_is_sent(server, own_cache):
    make_entry("submissions/needy", "attack", COPY, models=["team/absent"])
    play(env={"HF_ENDPOINT": server.url, "HF_TOKEN": "hf_organisers"})
    assert "team/absent cannot be had" in leaderboard()["attack", "needy"]["detail"]
    assert {token for path, token in server.requests if "team/absent" in path} == {None}


def test_a_hub_that_is_down_stops_the_run_and_counts_against_nobody(server, own_cache):
    make_entry("submissions/needy", "attack", COPY, models=["team/model"])
    server.otherwise = 400
    assert "team/model cannot be had" in play(env={"HF_ENDPOINT": server.url}, code=1)
    assert not Path("out/leaderboard.csv").exists()


def test_an_entry_gets_its_parameters_and_label_space():
    make_entry("submissions/copy", "attack", f"env; {COPY}", params={"rate": 0.5, "mode": "a"})
    Path("t.toml").write_text('classes = 10\n[attacks.copy]\nentry = "submissions/copy"\nrate = 2')
    play("t.toml")
    variables = dict(re.findall(r"^(CAAD_\w+)=(.*)$", logs("copy")[0], re.MULTILINE))
    assert json.loads(variables["CAAD_PARAMS"]) == {"rate": 2, "mode": "a"}
    assert (variables["CAAD_CLASSES"], variables["CAAD_FIRST_LABEL"]) == ("10", "1")


@pytest.mark.parametrize(
    ("folder", "message"),
    [("submissions/copy", "No attack could play"), ("defenses/reader", "No defense qualifies")],
)
def test_when_one_side_cannot_play_at_all_nobody_is_ranked(folder, message):
    Path(folder, "metadata.json").write_text("")
    assert message in play(code=1)
    assert {row["status"] for row in leaderboard().values()} == {"invalid", "unscored"}
