"""However a run is broken off, running again gives an unbroken run's scores and leaves nothing."""

import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import docker
import pytest

from caad.output.export import foreign_files
from caad.store import open_store
from support import (
    ANSWER_ONE,
    BRIGHTEN,
    COPY,
    EACH,
    ROOT,
    entries_run,
    eventually,
    in_docker,
    is_running,
    lacking,
    leaderboard,
    make_entry,
    play,
    scores,
    started,
)

pytestmark = pytest.mark.usefixtures("small_contest")

MARKER = uuid.uuid4().hex
# It waits while the marked shell runs, so that a test can strike in the middle of a job.
WAITS = "setsid sh -c 'sleep %s; : " + MARKER + "' & wait"


def unbroken(*arguments, runtime="process", **keywords):
    play(*arguments, "--out", "unbroken", runtime=runtime, **keywords)
    assert {row["status"] for row in leaderboard("unbroken").values()} == {"ok"}
    return scores("unbroken")


def containers(runtime):
    if runtime.name != "docker":
        return []
    found = docker.from_env().api.containers(all=True, filters={"label": "caad.store"})
    return [c for c in found if any(m["Source"].startswith(str(Path.cwd())) for m in c["Mounts"])]


def assert_nothing_is_left(runtime):
    assert eventually(lambda: not is_running(MARKER) and not is_running(str(Path.cwd())), 5)
    assert containers(runtime) == []
    assert list(Path("out/store/.scratch").iterdir()) == []


@pytest.mark.slow
def test_after_kill_9_at_twenty_moments(runtime):
    make_entry("submissions/bright", ["attack", "targeted_attack"], BRIGHTEN.format(by=16))
    make_entry("submissions/slow", "attack", f"{WAITS % 0.2}; {EACH % 'cp $f $out; sleep 0.02'}")
    make_entry("defenses/slow", "defense", f"{WAITS % 0.2}; {ANSWER_ONE}")
    clock = time.monotonic()
    expected = unbroken(runtime=runtime.name)
    span, moments, kills = time.monotonic() - clock, random.Random(3), 0
    while kills < 20:
        shutil.rmtree("out", ignore_errors=True)
        with started(runtime=runtime.name) as process:
            time.sleep(moments.uniform(0.1, span))
        kills += process.returncode == -signal.SIGKILL
        play(runtime=runtime.name)
        assert scores() == expected
        assert_nothing_is_left(runtime)


def test_entries_die_with_a_referee_that_is_killed(runtime):
    make_entry("submissions/slow", "attack", WAITS % 60)
    with started(runtime=runtime.name):
        assert eventually(lambda: is_running(MARKER))
    assert eventually(lambda: not is_running(MARKER) and not containers(runtime))


@pytest.mark.slow
def test_after_ctrl_c(runtime):
    make_entry("submissions/slow", "attack", f"{WAITS % 1.5}; {COPY}")
    expected = unbroken(runtime=runtime.name)
    with started(runtime=runtime.name) as process:
        assert eventually(lambda: is_running(MARKER))
        os.killpg(process.pid, signal.SIGINT)
        assert "run again to go on" in process.communicate()[0]
    assert process.returncode == 130 and not is_running(MARKER)
    assert_nothing_is_left(runtime)
    play(runtime=runtime.name)
    assert "slow" in entries_run() and "reader" not in entries_run()
    assert scores() == expected


@pytest.mark.parametrize(("before", "code"), [([], 130), (["nohup"], 0)])
def test_a_hangup_stops_the_run_unless_it_is_under_nohup(before, code):
    make_entry("submissions/slow", "attack", f"{WAITS % 1}; {COPY}")
    with started(before=before) as process:
        assert eventually(lambda: is_running(MARKER))
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert process.returncode == code


@pytest.mark.slow
def test_two_runs_on_one_out_folder():
    make_entry("submissions/slow", "attack", f"{WAITS % 1}; {COPY}")
    expected = unbroken()
    with started() as one, started() as other:
        outputs = [process.communicate()[0] for process in (one, other)]
    assert sorted([one.returncode, other.returncode]) == [0, 1]
    assert "Another run is using" in "".join(outputs)
    assert scores() == expected
    with open_store(Path("out"), foreign_files):
        assert "Another run is using" in play(code=1)


@pytest.mark.parametrize("free_kb", [20, 7000], ids=["referee", "entry"])
@pytest.mark.slow
def test_after_a_full_disk(runtime, small_disk, free_kb):
    tidy = "head -c 8000000 /dev/zero > work || { rm work; exit 1; }"
    make_entry("submissions/needy", "attack", f"{tidy}; rm work; {COPY}")
    expected = unbroken(runtime=runtime.name)
    (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage("out").free - free_kb * 1024))
    output = play("--jobs", 1, runtime=runtime.name, code=1)
    assert re.search("ran full" if free_kb > 20 else "cannot fit|No space left", output)
    (small_disk / "ballast").unlink()
    play(runtime=runtime.name)
    assert scores() == expected
    assert_nothing_is_left(runtime)


@pytest.mark.slow
def test_an_entry_that_fills_the_disk_costs_its_neighbour_nothing(runtime, small_disk):
    Path("t.toml").write_text("[limits]\ndisk_gb = 0.003")
    make_entry(
        "submissions/copy", "attack", f"for i in $(seq 200); do {COPY} || exit; sleep .005; done"
    )
    make_entry(
        "submissions/hog",
        "attack",
        "for i in $(seq 400); do head -c 13M /dev/zero >> big; sleep .002; done",
    )
    play("t.toml", runtime=runtime.name)
    statuses = {name: row["status"] for (_, name), row in leaderboard().items()}
    assert statuses == {"copy": "ok", "hog": "too_much_output", "reader": "ok"}


@in_docker
@pytest.mark.slow
def test_a_container_that_somebody_kills_counts_against_nobody(runtime):
    make_entry("submissions/slow", "attack", f"{WAITS % 2}; {COPY}")
    Path("submissions/copy/run.sh").write_text("exit 137")
    with started("--jobs", 1, runtime="docker") as process:
        assert eventually(lambda: is_running(MARKER))
        (container,) = containers(runtime)
        docker.from_env().api.kill(container["Id"])
        assert "stopped from outside" in process.communicate()[0]
    play(runtime="docker")
    assert leaderboard()["attack", "slow"]["status"] == "ok"
    assert leaderboard()["attack", "copy"]["status"] == "out_of_memory"


@pytest.mark.slow
@in_docker
def test_after_a_stopped_daemon(runtime):
    if os.geteuid() or not shutil.which("mmdebstrap"):
        lacking("a daemon of the test's own needs root and mmdebstrap")
    shutil.rmtree("defenses/reader")
    make_entry("defenses/one", "defense", ANSWER_ONE)
    make_entry("submissions/slow", "attack", f"{WAITS % 20}; {COPY}")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        env = {"CAAD_DOCKER_HOME": home, "DOCKER_HOST": f"unix://{home}/docker.sock"}
        options = ["--image", "caad-entry=caad-base:bookworm"]

        def daemon(action):
            subprocess.run([ROOT / ".ci/docker-daemon", action], env=os.environ | env, check=True)

        try:
            daemon("start")
            expected = unbroken(*options, runtime="docker", env=env)
            with started(*options, runtime="docker", env=env) as process:
                assert eventually(lambda: is_running(MARKER))
                daemon("stop")
                assert "Docker" in process.communicate()[0].splitlines()[-2]
            assert process.returncode == 1 and not is_running(MARKER)
            daemon("start")
            play(*options, runtime="docker", env=env)
            assert scores() == expected
            assert docker.from_env(environment=env).containers.list(all=True) == []
        finally:
            daemon("stop")
