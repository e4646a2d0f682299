"""One suite for every runtime, with real processes and containers."""

import os
import threading
import time
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from caad.errors import CaadError, EntryError
from caad.metadata import OUR_IMAGE
from caad.runtimes.log import KEPT_BYTES
from caad.runtimes.runtime import Command, Limits, Mount, Slot
from caad.runtimes.sandbox import _covers
from caad.runtimes.supervision import Cancelled, run
from caad.status import Status
from support import in_docker, is_running, isolating

LIMITS = Limits(seconds=30, memory=1 << 30, disk=1 << 30, processes=256, log=1 << 20)


def shell(runtime, script, **limits):
    workspace = Path("workspace").resolve()
    for name in ("work", "input"):
        (workspace / name).mkdir(parents=True)
    (workspace / "input" / "given").write_text("given")
    mounts = [Mount(workspace / "work", "work", writable=True), Mount(workspace / "input", "input")]
    return Command(
        ["/bin/sh", "-c", script], "work", {"GREETING": "hello"}, workspace, mounts,
        runtime.prepare(OUR_IMAGE), Slot(tuple(runtime.cores[-1:])), replace(LIMITS, **limits),
    )  # fmt: skip


def test_a_command_reads_its_inputs_and_its_files_belong_to_the_user(runtime):
    outcome = run(runtime, shell(runtime, 'echo "$GREETING $(cat ../input/given)" > made; echo hi'))
    made = Path("workspace/work/made")
    assert (outcome.status, outcome.log) == (Status.OK, "hi\n")
    assert made.read_text() == "hello given\n"
    assert made.stat().st_uid == os.getuid()


def test_a_crash_keeps_its_exit_code_and_message(runtime):
    outcome = run(runtime, shell(runtime, "echo broken >&2; exit 3"))
    assert (outcome.status, outcome.detail, outcome.log) == (
        Status.CRASHED,
        "exit code 3",
        "broken\n",
    )


def test_a_command_runs_on_its_slots_cores_alone(runtime):
    outcome = run(runtime, shell(runtime, "python3 -c 'import os; print(os.sched_getaffinity(0))'"))
    assert outcome.log.strip() == str({runtime.cores[-1]})


def test_a_hang_ends_at_the_time_limit_with_its_children(runtime):
    marker = uuid.uuid4().hex
    script = f"setsid sh -c 'touch started; sleep 20; : {marker}' & sleep 20"
    outcome = run(runtime, shell(runtime, script, seconds=1))
    assert outcome.status is Status.TIMEOUT
    assert Path("workspace/work/started").exists()
    time.sleep(0.2)
    assert not is_running(marker)


def test_cancelling_stops_the_command(runtime):
    marker, cancelled = uuid.uuid4().hex, threading.Event()
    with pytest.raises(Cancelled):
        run(runtime, shell(runtime, f"sleep 20; : {marker}"), cancelled, tick=cancelled.set)
    time.sleep(0.2)
    assert not is_running(marker)


def test_memory_is_limited(runtime):
    script = "python3 -c 'import time; held = b\"x\" * (300 << 20); time.sleep(10)'"
    assert run(runtime, shell(runtime, script, memory=100 << 20)).status is Status.MEMORY


def test_output_is_limited(runtime):
    script = "head -c 5000000 /dev/zero > large"
    assert run(runtime, shell(runtime, script, disk=1 << 20)).status is Status.DISK


def test_processes_are_limited(runtime):
    script = "for i in $(seq 40); do sleep 5 & done; wait"
    assert run(runtime, shell(runtime, script, processes=20)).status is Status.PROCESSES


def test_only_the_end_of_a_long_log_is_kept(runtime):
    outcome = run(runtime, shell(runtime, "seq 50000"))
    assert outcome.log.endswith("49999\n50000\n")
    assert len(outcome.log) == KEPT_BYTES


def test_a_peak_of_memory_between_two_checks_is_caught(runtime):
    script = "python3 -c 'held = b\"x\" * (150 << 20)'; true"
    outcome = run(runtime, shell(runtime, script, memory=100 << 20))
    assert (outcome.status, outcome.void) == (Status.MEMORY, True)


@pytest.mark.parametrize(
    "script",
    [
        "exec 3> hidden; rm hidden; head -c 5000000 /dev/zero >&3; sleep 5",
        "seq 1000 | xargs touch",
        "mkdir d; exec 3> d/f; chmod 0 d; head -c 5000000 /dev/zero >&3",
    ],
)
def test_deleted_empty_and_locked_up_files_count_as_output(runtime, script):
    assert run(runtime, shell(runtime, script, disk=1 << 20)).status is Status.DISK


def test_a_helper_that_ends_with_its_parent_is_no_leftover(runtime):
    script = "python3 -c 'from multiprocessing import get_context as c; c(\"spawn\").Lock()'"
    assert run(runtime, shell(runtime, script)).status is Status.OK


@isolating
def test_a_command_cannot_take_more_cores_or_regain_capabilities(runtime):
    widen = "import os; os.sched_setaffinity(0, range(4096)); print(os.sched_getaffinity(0))"
    log = run(runtime, shell(runtime, f"python3 -c '{widen}'; unshare -U echo nested")).log
    assert log.startswith(f"{{{runtime.cores[-1]}}}\nunshare: ") and "nested" not in log


@isolating
def test_tmp_and_shm_are_private_and_all_else_is_read_only(runtime):
    name = uuid.uuid4().hex
    script = f"""
        for dir in /tmp /dev/shm / /usr; do touch $dir/{name} 2>/dev/null && echo $dir; done
        grep CapEff /proc/self/status
    """
    log = run(runtime, shell(runtime, script)).log
    assert log.split() == ["/tmp", "/dev/shm", "CapEff:", "0" * 16]
    assert not Path("/tmp", name).exists() and not Path("/dev/shm", name).exists()


@isolating
def test_a_runtime_that_fails_to_set_up_is_the_hosts_fault(runtime):
    command = shell(runtime, "true")
    broken = replace(command, mounts=[*command.mounts, Mount(Path("gone").resolve(), "model")])
    with pytest.raises(CaadError, match="gone"):
        run(runtime, broken)


@in_docker
def test_an_image_without_a_shell_is_the_entrys_fault(runtime):
    import docker

    client, empty_tar = docker.from_env(), bytes(10240)
    client.api.import_image_from_data(empty_tar, repository="caad-test-empty")
    try:
        command = replace(shell(runtime, "true"), image=runtime.prepare("caad-test-empty"))
        outcome = run(runtime, command)
    finally:
        client.images.remove("caad-test-empty")
    assert outcome.status is Status.CRASHED and "/bin/sh" in outcome.log


def test_the_sandbox_covers_secrets_that_lie_in_a_folder_it_shows(tmp_path):
    secrets = [tmp_path / name for name in ("usr/app/out", "usr/app/out/data", "home/data")]
    for folder in secrets:
        folder.mkdir(parents=True)
    assert _covers(secrets, [tmp_path / "usr"]) == [tmp_path / "usr/app/out"]


@in_docker
def test_docker_asks_the_daemon_for_the_slots_gpu_and_a_refusal_is_the_hosts(runtime):
    command = replace(shell(runtime, "true"), slot=Slot((runtime.cores[0],), "GPU-absent"))
    (request,) = runtime.options(command, "launch")["device_requests"]
    assert request["DeviceIDs"] == ["GPU-absent"]
    with pytest.raises(CaadError, match=r"(?i)gpu"):
        run(runtime, command)


@in_docker
def test_an_image_that_does_not_exist_is_the_entrys_fault(runtime, server):
    name = f"127.0.0.1:{server.server_port}/team/gone"
    with pytest.raises(EntryError, match=f"--image {name}=caad-entry"):
        runtime.prepare(name)
