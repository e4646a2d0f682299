"""The choice of device and slots, with a stand-in for nvidia-smi."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from caad.devices import visible_gpus
from caad.executors.slots import Slots
from support import play, run_record


@pytest.fixture
def two_cards(monkeypatch):
    program = Path("nvidia-smi").resolve()
    program.write_text("#!/bin/sh\necho '0, GPU-aaaa, Card A'; echo '1, GPU-bbbb, Card B'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("variable", "expected"), [("1,0", ["1", "0"]), ("GPU-bb", ["1"]), ("", []), ("0,-1,1", ["0"])]
)
def test_cuda_visible_devices_is_honoured(two_cards, monkeypatch, variable, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert [gpu.index for gpu in visible_gpus(print)] == expected


@pytest.mark.slow
def test_a_gpu_that_does_not_work_in_the_runtime_is_reported(two_cards, small_contest, runtime):
    env = {"CUDA_VISIBLE_DEVICES": "1"}
    message = f"GPU 1 (Card B) cannot be used in the {runtime.name} runtime"
    assert message in play("--device", "auto", runtime=runtime.name, env=env)
    assert run_record()["hardware"]["device"] == "cpu"
    assert message in play("--device", "cuda", runtime=runtime.name, env=env, code=1)


def test_launches_that_run_together_share_neither_cores_nor_a_gpu():
    slots, together = Slots(range(7), ["GPU-0", "GPU-1", "GPU-2"], 3), threading.Barrier(3)

    def work(_):
        with slots.claim(parts=3) as slot:
            together.wait(10)
            return slot

    with ThreadPoolExecutor(5) as pool:
        taken = list(pool.map(work, range(3)))
    assert sorted(slot.gpu for slot in taken) == ["GPU-0", "GPU-1", "GPU-2"]
    assert sorted(core for slot in taken for core in slot.cores) == list(range(6))


def test_a_launch_that_gets_all_cores_waits_for_them():
    slots = Slots(range(4), [], 2)

    def whole():
        with slots.claim(parts=1) as slot:
            return slot.cores

    with ThreadPoolExecutor(1) as pool:
        with slots.claim(parts=2):
            waiting = pool.submit(whole)
            assert not wait([waiting], timeout=0.2).done
        assert waiting.result(10) == (0, 1, 2, 3)
