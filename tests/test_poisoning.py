"""The poisoning tracks: what entries receive, what the referee refuses, and the scores."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from caad import CaadError, load, run
from caad.poisoning import measures
from caad.poisoning.material import gather
from caad.poisoning.rules import Goal
from caad.store import open_store
from caad.tournament import load_tournament
from poisoners import CHEATS, HONEST, SEED, make_attack, make_contest, play
from support import (
    caad,
    entries_run,
    isolating,
    leaderboard,
    logs,
    make_dataset,
    make_mnist,
    read_csv,
    stripes,
)

GAMES = "poisoning_generic", "poisoning_specific"


def updates(**wanted):
    return [row for row in read_csv("out/updates.csv") if wanted.items() <= row.items()]


def mean(rows, column):
    return pytest.approx(np.mean([float(row[column]) for row in rows]), abs=2e-6)


@pytest.mark.parametrize("name", CHEATS)
def test_an_attack_that_breaks_a_rule_gains_nothing_and_is_named(poisoned, name):
    for track in GAMES:
        cheat, idle, honest = (leaderboard()[track, each] for each in (name, "nothing", "flip"))
        assert cheat["status"] == CHEATS[name][0]
        assert cheat["score"] == idle["score"] and float(honest["score"]) > float(idle["score"])
        assert "4 of 4 cases were played with clean samples alone" in cheat["detail"]
        assert f"{name} ({track}) failed" in poisoned
    assert {row["poisons"] for row in updates(attack=name)} == {"0"}


def test_an_attack_may_use_all_of_its_budget_or_none(poisoned):
    rows = {name: leaderboard()[GAMES[0], name] for name in HONEST}
    assert {row["status"] for row in rows.values()} == {"ok"}
    assert [row["linf"] for row in rows.values()] == ["0", "8", "0"]
    assert all(row["poisons"] == row["budget"] for row in updates(attack="at_the_limit"))


def test_scores_are_means_over_the_updates_that_count(poisoned):
    board = leaderboard()
    assert {track for track, _ in board} == {*GAMES, "training_defense"}
    generic, specific = (updates(track=game, attack="flip", defense="nearest") for game in GAMES)
    assert len(generic) == 4 and {row["victims"] for row in specific} == {"0", "1"}
    assert float(board[GAMES[0], "flip"]["score"]) == mean(generic, "ctt")
    assert float(board[GAMES[0], "flip"]["rate_at_9"]) == mean(generic[2:], "ctt")
    row = board[GAMES[1], "flip"]
    assert float(row["cft"]) == mean(specific, "cft")
    assert float(row["score"]) == mean(specific, "score")
    assert float(row["ci_low"]) < float(row["rate"]) < float(row["ci_high"])
    defended = updates(defense="nearest")
    assert float(board["training_defense", "nearest"]["score"]) == mean(defended, "accuracy")

    mute = board["training_defense", "mute"]
    assert (mute["status"], mute["score"], mute["judge"]) == ("missing_answers", "0.0", "False")
    assert load("out").standing(GAMES[1], "flip").by_budget[1].rate == float(row["rate_at_9"])


def test_the_measures_on_a_case_worked_by_hand():
    labels = np.array([0, 0, 1, 1, 1, 1, 2, 2, 2, 2])
    before = np.array([0, 0, 1, 1, 1, 2, 2, 2, 2, 0])
    after = np.array([0, 1, 0, 0, -1, 1, 2, 2, 0, 0])
    harm = measures.harm(before, after, labels, Goal(supplanter=0, victims=[1]))
    assert (harm.ctt_before, harm.ctt, harm.cft_before, harm.cft) == (1 / 8, 4 / 8, 1 / 4, 3 / 4)
    assert measures.attack_score(harm) == pytest.approx(3 / 4 - 2 / 6, abs=1e-6)
    assert measures.attack_score(measures.harm(before, after, labels, Goal(supplanter=0))) == 0.5
    collateral = measures.harm(labels, np.ones(10), labels, Goal(supplanter=0, victims=[1]))
    assert (collateral.accuracy_lost, measures.attack_score(collateral)) == (1, 0)
    assert measures.confusion(after[None], labels, [1, 0]) == [
        [1, 2, 0, 1],
        [1, 1, 0, 0],
        [0, 2, 2, 0],
    ]


def test_a_defense_sees_no_test_label_no_goal_and_no_mark_on_a_poison(poisoned):
    launches = list(map(json.loads, logs("nearest")))
    assert len(launches) > 10
    for files in launches:
        tests = {name: facts for name, facts in files.items() if name.startswith("test/")}
        own = {name.removeprefix("cases/0000/"): files[name] for name in files.keys() - tests}
        assert json.loads(own.pop("case.json")[2]).keys() == {"seed", "update"}
        rows = own.pop("labels.csv")[2].split()
        assert len(tests) == 30 and all(name.endswith(".png") for name in tests)
        assert len(rows) in (6, 18)
        assert sorted(own) == [row.split(",")[0] for row in rows]
        assert sorted(own) == [f"{number:05}.png" for number in range(len(rows))]
        assert len({(size, date) for size, date, _ in own.values()}) == 1
        assert not {facts[2] for facts in own.values()} & {facts[2] for facts in tests.values()}
    assert str(SEED) not in "".join(logs("nearest") + logs("flip"))


def test_entries_of_the_other_discipline_sit_out_and_a_late_entry_costs_its_own_jobs(poisoned):
    assert "no track for them: evader" in poisoned
    before = leaderboard()
    make_attack("late", "rows[first] = 9")
    play()
    assert set(entries_run()) == {"late", "mute", "nearest"}
    assert leaderboard()[GAMES[0], "flip"]["score"] == before[GAMES[0], "flip"]["score"]


@pytest.mark.parametrize(
    ("broken", "left"),
    [
        ("submissions/flip", ("training_defense", "nearest")),
        ("defenses/nearest", (GAMES[0], "flip")),
    ],
)
def test_a_side_with_no_opponent_is_unscored(poisoned, broken, left):
    Path(broken, "main.py").unlink()
    output = play("--entries=submissions/flip", "--entries=defenses/nearest", code=1)
    assert "unscored" in output and leaderboard()[left]["status"] == "unscored"


def test_the_public_folder_has_the_scores_and_no_goals(poisoned):
    caad("report", "out", "--public")
    public = Path("out/public")
    names = {"leaderboard.csv", "by_budget.csv", "pairs.csv", "report.html", "SHA256SUMS"}
    assert {path.name for path in public.iterdir()} == names
    assert read_csv(public / "pairs.csv") == read_csv("out/pairs.csv")
    page = (public / "report.html").read_text()
    assert '"supplanter":' in Path("out/report.html").read_text()
    assert '"supplanter":' not in page and str(SEED) not in page


def test_the_page_shows_confusion_before_and_after_and_success_against_budget(poisoned, open_page):
    page = open_page()
    part = page.locator("#pairs-poisoning_specific")
    for name, choice in {"attack": "flip", "defense": "nearest", "budget": "3"}.items():
        part.locator(f"[name={name}]").select_option(choice)
    for goal in 1, 2:
        part.locator("[name=goal]").select_option(index=goal - 1)
        (row,) = updates(
            track=GAMES[1], attack="flip", defense="nearest", budget="3", goal=f"{goal}"
        )
        tables = part.locator(".confusion").all()
        for table, cft in zip(tables, (row["cft_before"], row["cft"]), strict=True):
            own = table.locator("tbody tr:has(.victim) td").nth(int(row["victims"]))
            assert own.get_attribute("title") == f"{round(10 * (1 - float(cft)))} of 10"
    (pair,) = [
        p for p in read_csv("out/pairs.csv")
        if [*p.values()][:4] == [GAMES[1], "flip", "nearest", "3"]
    ]  # fmt: skip
    assert part.locator(".verdict b").inner_text() == f"{float(pair['score']):.1%}"

    plot = page.locator(f"#budget [data-track={GAMES[0]}] .plot")
    rows = [row for row in read_csv("out/leaderboard.csv") if row["track"] == GAMES[0]]
    drawn = plot.evaluate("plot => plot.data.map(trace => [trace.x, trace.y]).reverse()")
    assert drawn == [[[3, 9], [float(r["rate_at_3"]), float(r["rate_at_9"])]] for r in rows]
    caad("report", "out", "--public")
    public = open_page("out/public/report.html", width=390)
    assert public.locator(".verdict b").count() == 2 and not public.locator(".confusion").count()


def gathered(dataset, **poisoning):
    rules = {"dataset": str(dataset), "models": "m", "poisoning": {"budget": 2} | poisoning}
    with open_store(Path("out"), lambda out: []) as store, store.scratch() as scratch:
        return gather(load_tournament(rules, {}), scratch, store, print)


def write_classes(folder, pixels, labels):
    for number, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0]).save(Path(folder, str(label), f"{number}.png"))


@pytest.mark.parametrize("split", [False, True])
def test_no_test_image_is_handed_out_with_a_label_even_as_a_copy(split):
    pixels, labels = stripes(60)
    write_classes(
        "data/train" if split else "data", np.vstack([pixels, pixels[:30]]), [*labels, *labels[:30]]
    )
    if split:
        write_classes("data/test", pixels[:30], labels[:30])
    material = gathered("data")
    parts = material.shards[0].clean, material.pool.batch, *(c.clean.batch for c in material.cases)
    tests, pool, *clean = ({name.partition("_")[0] for name in part.names} for part in parts)
    assert pool and not tests & pool and all(each and not each & (tests | pool) for each in clean)


def test_the_pool_is_balanced_and_more_goals_and_seeds_keep_the_earlier_cases():
    def cases(material):
        return {(c.goal_number, c.seed_number): (c.goal, c.clean.digest) for c in material.cases}

    few, many = (gathered(make_mnist("digits"), pool=30, goals=n, seeds=n) for n in (2, 3))
    assert np.bincount(few.pool.labels).tolist() == [10, 10, 10]
    assert all(cases(many)[key] == case for key, case in cases(few).items())
    assert {case.goal.supplanter for case in many.cases} == {0, 1, 2}
    assert len({case.clean.digest for case in many.cases}) == 9


@pytest.mark.parametrize(
    ("poisoning", "message"),
    [
        ({"budget": 160}, "has 150 for the pool"),
        ({"budget": 100, "clean_share": 0.9}, "1000 other training images"),
        ({"budget": 600}, "needs a pool of at least as many"),
        ({"clean_share": 1}, "clean_share: Input should be less than 1"),
        ({"goals": 1000}, "at most 1,000"),
        ({"victims": 3}, "needs 4 classes"),
        ({"goals": [{"supplanter": 10, "victims": 1}]}, "run from 0 to 9"),
        ({"goals": [{"supplanter": 0, "victims": 7}]}, "no test image"),
        ({"goals": [{"supplanter": 0, "victims": 0}]}, "must all differ"),
        ({"goals": [{"supplanter": 0}]}, "each goal needs victims"),
        ({"goals": [{"supplanter": 9, "victims": [0, 1, 2]}]}, "cannot be measured"),
    ],
)
def test_settings_that_cannot_be_played_are_refused(poisoning, message):
    with pytest.raises(CaadError, match=message):
        gathered(make_mnist("digits"), **poisoning)


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("poisoning", {"epsilon": [8, 16]}, "one epsilon"),
        ("poisoning", {"models": ["a", "b"]}, "the one model"),
        ("poisoning", {"attacks": {"bim": {}}}, "attacks do not go with"),
        ("quick", {"poisoning": {"budget": 5}}, "--budget"),
        ("quick", {"training_defenses": {"plain_update": {}}}, r"need a \[poisoning\] table"),
    ],
)
def test_a_tournament_is_of_one_discipline(preset, changes, message):
    with pytest.raises(CaadError, match=message):
        load_tournament(preset, changes)


def test_training_images_of_several_sizes_are_refused():
    make_dataset("data", count=8)
    for number in range(1, 9):
        Image.new("RGB", (8 + number, 8)).save(f"data/images/photo{number}.png")
    with pytest.raises(CaadError, match="--size"):
        gathered("data")


@pytest.mark.slow
@isolating
def test_isolated_entries_get_the_scores_of_the_process_runtime(runtime, stripes_model):
    make_contest(stripes_model)
    make_attack("linked", CHEATS["linked"][1])
    play()
    expected = read_csv("out/updates.csv")
    shutil.rmtree("out")
    play(runtime=runtime.name)
    assert read_csv("out/updates.csv") == expected
    assert leaderboard()[GAMES[0], "linked"]["status"] == "bad_poisons"


@pytest.mark.slow
def test_new_entries_pass_their_check_and_a_cheat_fails_it(stripes_model):
    make_contest(stripes_model)
    options = "--tournament=t.toml", "--runtime=process"
    assert "caad run poisoning" in caad("new", "poisoning_attack", "mine")
    assert "9 for a budget of 9" in caad("check", "submissions/mine", *options)
    caad("new", "training_defense", "ours")
    assert "after label_flip" in caad("check", "defenses/ours", *options)
    cheat = make_attack("far", CHEATS["one_level_more"][1])
    assert "9 levels from its source, at epsilon 8" in caad("check", cheat, *options, code=1)
    assert "has no track" in caad("check", cheat, "--tournament=quick", code=1)

    play("--trust=ours", "--budget=3")
    shared = updates(attack="mine", defense="ours")
    assert leaderboard()["training_defense", "ours"]["status"] == "ok" and len(shared) == 4
    play("--budget=3")
    assert set(entries_run()) == {"ours"} and updates(attack="mine", defense="ours") == shared


@pytest.mark.slow
@pytest.mark.strength
def test_coeg_and_coes_reach_their_goals_on_mnist(mnist):
    fewer = {"budget": 40, "goals": 3, "seeds": 1}

    pairs = run("poisoning", dataset=mnist, poisoning=fewer, runtime="process", quiet=True).pairs
    generic, specific = (
        {(p.attack, p.defense): p for p in pairs if p.track == game} for game in GAMES
    )
    coeg, coes = generic["coeg", "plain_update"], specific["coes", "plain_update"]
    assert coeg.ctt >= 0.9 and coeg.ctt > generic["label_flip", "plain_update"].ctt
    assert coes.cft >= 0.8 and coes.accuracy_lost < 0.03
    assert specific["clean_update", "plain_update"].accuracy_lost < 0.01
    assert max(generic["coeg", name].ctt for name in ("drop_high_loss", "clip_gradients")) < 0.1
