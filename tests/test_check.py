"""`caad check`, `caad logs` and `caad doctor`."""

import re
import shutil
from pathlib import Path

import pytest

from caad import places
from support import (
    BRIGHTEN,
    BY_BRIGHTNESS,
    COPY,
    EACH,
    caad,
    in_docker,
    make_dataset,
    make_entry,
    play,
)


def check(folder, *options, runtime="process", code=0):
    """The findings, as {topic: (verdict, text)}."""
    if not Path("data").exists():
        make_dataset("data", 12)
    common = ["--no-baselines", "--dataset=data", "--device=cpu", f"--runtime={runtime}"]
    output = caad("check", folder, *common, *options, code=code)
    lines = re.findall(r"^(ok|note|FAIL) +([^:]+): (.*(?:\n {6}.*)*)", output, re.MULTILINE)
    return {topic: (verdict, text) for verdict, topic, text in lines}


def faults(findings):
    return {topic: text for topic, (verdict, text) in findings.items() if verdict == "FAIL"}


def test_a_sound_entry_passes_in_its_runtime_and_nothing_is_stored(runtime):
    make_entry("team/entry", "defense", BY_BRIGHTNESS, contaner="typo")
    archive = shutil.make_archive("team", "zip", "team")
    findings = check(archive, runtime=runtime.name)
    assert findings["labels"] == ("ok", "8 of 8 clean images right")
    assert findings["metadata"] == ("note", "these keys mean nothing to caad: contaner")
    assert "for a job of 12, against a limit of 120 s" in findings["time"][1]
    assert sorted(path.name for path in Path().iterdir()) == ["data", "team", "team.zip"]


@pytest.mark.parametrize(
    ("kind", "code", "metadata", "expected"),
    [
        ("atack", COPY, {"params": 3}, {"entry": "type.0: .*; params: "}),
        ("attack", COPY, {"entry_point": "gone.sh"}, {"entry": "gone.sh does not exist"}),
        ("attack", COPY, {"models": ["./weights"]}, {"image and models": "weights cannot be had"}),
        ("attack", "echo oops; exit 3", {}, {"run": "(?s)exit code 3.*oops", "images": "8 of 8"}),
        (
            "attack",
            BRIGHTEN.format(by=1).replace(".save", ".resize((9, 9)).save"),
            {},
            {"run": "wrong size", "images": "8 of 8 replaced"},
        ),
        ("attack", BRIGHTEN.format(by=20), {}, {"clipping": "past epsilon 16, by up to 4 levels"}),
        (
            "defense",
            EACH % 'echo "$name,1001"' + ' > "$2"',
            {},
            {"run": "out of range", "answers": "8 of 8 images lack a label from 1 to 1000"},
        ),
        ("defense", BY_BRIGHTNESS.replace("20)}", "20) - 1}"), {}, {"labels": "from 0, not 1"}),
    ],
)  # fmt: skip
def test_each_fault_is_reported(kind, code, metadata, expected):
    found = faults(check(make_entry("entry", kind, code, **metadata), code=1))
    assert found.keys() == expected.keys(), found
    assert all(re.search(expected[topic], found[topic]) for topic in found), found


def test_the_tournaments_parameters_apply_and_other_teams_need_not_be_there():
    Path("t.toml").write_text(
        'build = ["other"]\n[attacks.other]\nentry = "submissions/other"\n'
        '[attacks.mine]\nentry = "entry"\ncode = 5'
    )
    make_entry("entry", "attack", 'echo "$CAAD_PARAMS"; exit 1', params={"code": 0})
    assert '{"code": 5}' in faults(check("entry", "--tournament=t.toml", code=1))["run"]


def test_an_entry_that_passes_on_a_few_images_but_would_time_out_on_all_is_reported():
    make_dataset("data", 12)
    for copy in range(100):
        shutil.copy("data/images/photo1.png", f"data/images/copy{copy}.png")
    with Path("data/images.csv").open("a") as table:
        table.writelines(f"copy{copy},1,2\n" for copy in range(100))
    entry = make_entry("slow", "attack", EACH % 'sleep 0.2; cp "$f" "$out"')
    found = faults(check(entry, "--time-limit", 10, code=1))
    assert found.keys() == {"time"} and "for a job of 112, against a limit of 10 s" in found["time"]


@pytest.mark.slow
def test_a_targeted_attack_that_reads_labels_from_0_is_reported():
    caad("new", "targeted_attack", "aim")
    Path("t.toml").write_text('models = ["timm/resnet18.a1_in1k"]\n[defenses.classifier]')
    assert "targets hit on classifier" in caad("check", "submissions/aim", "--tournament=t.toml")
    main = Path("submissions/aim/main.py")
    main.write_text(
        main.read_text().replace("models, images, labels,", "models, images, labels + 1,")
    )
    output = caad("check", "submissions/aim", "--tournament=t.toml", code=1)
    assert "aims at look off by one, as if labels counted from 0, not 1" in output


@in_docker
@pytest.mark.slow
def test_a_kit_entrys_traceback_is_the_end_of_its_log(runtime, tiny_model):
    code = "from caadkit.entry import run_defense\nrun_defense(lambda models, images: 1 / 0)"
    entry = make_entry("entry", "defense", code, models=["model"])
    shutil.copytree(tiny_model, entry / "model")
    found = faults(check(entry, "--limit=1", runtime="docker", code=1))
    assert found["run"].endswith("ZeroDivisionError: division by zero")


def test_logs_show_the_reason_once_and_as_text(small_contest):
    make_entry("defenses/noisy", "defense", r"printf '\033[2J[red]no weights\n'; exit 2")
    make_entry("submissions/wins", "attack", BRIGHTEN.format(by=16))
    Path("submissions/empty").mkdir()
    play()
    (past,) = Path("out/runs").iterdir()
    for out in ("out", past):
        shown = caad("logs", out, "NOISY")
        assert "crashed: exit code 2" in shown and "and 1 more alike" in shown
        assert shown.count("[red]no weights") == 1 and "\x1b" not in shown
    assert "invalid: it has no metadata.json" in caad("logs", "out", "empty")
    assert "It has: copy, empty, noisy" in caad("logs", "out", "nobody", code=1)
    shutil.rmtree("out/store")
    assert "no longer has this job" in caad("logs", "out", "noisy")


def test_the_doctor_tries_each_limit(runtime, tmp_path):
    from caad.doctor import try_limits

    findings = [finding.text for finding in try_limits(runtime, tmp_path)]
    limits = "works, and limits time, memory, processes, disk, log"
    if runtime.isolated:
        assert findings == [f"{limits}, cores, network, files"]
    else:
        assert findings == [limits, "does not limit cores, network, files"]


def test_the_doctor_says_what_is_lacking(server, own_cache, tiny_model):
    Path("t.toml").write_text(f'models = ["{tiny_model}", "timm/refused"]')
    Path("bin").mkdir()
    Path("bin/sleep").symlink_to(shutil.which("sleep"))
    bare = {"PATH": str(Path("bin").resolve()), "DOCKER_HOST": f"unix://{Path('none').resolve()}"}
    hub = {"HF_ENDPOINT": server.url, "HF_HUB_ETAG_TIMEOUT": "9999999999"}
    output = caad("doctor", "t.toml", env=bare | hub)
    for line in (
        r"FAIL +docker: .*no Docker daemon answers",
        r"FAIL +sandbox: .*not installed",
        r"ok +process: works",
        r"FAIL +auto: nothing can isolate",
        r"note +GPUs: none",
        r"ok +t: .* is a model folder",
        r"FAIL +t: timm/refused cannot be had: .*404",
    ):
        assert re.search(line, output), (line, output)
    assert list(places.cache().iterdir()) == []
