"""Stand-ins for GPUs, and entries that say which they were given, and when."""

import os
from itertools import combinations

from support import ANSWER_ONE, EACH, logs, make_entry, run_record

NVIDIA_SMI = """#!/bin/sh
case $1 in
-q) echo "    Minor Number    : $((1 - ${3#GPU-}))" ;;
*) echo '0, GPU-0, Card'; echo '1, GPU-1, Card' ;;
esac
"""
# There is nothing to compute on, so the cards pass their trial unseen.
SITE = """
import sys
if "caad" in sys.orig_argv or "default_worker" in " ".join(sys.orig_argv):
    from pathlib import Path
    from caad import devices
    from caad.runtimes import nvidia
    devices.TRIAL, nvidia.DEVICES = "", Path({devices!r})
"""
TELL = """
start=$(date +%s.%N); sleep 0.4; {work}
cores=$(grep Cpus_allowed_list /proc/self/status | cut -f2)
files=$(ls {devices} 2> /dev/null | tr '\\n' ,)
echo $start $(date +%s.%N) $CUDA_VISIBLE_DEVICES$NVIDIA_VISIBLE_DEVICES $cores $OMP_NUM_THREADS \
    $CAAD_DEVICE ,$files
"""


def two_cards(folder):
    """Returns the variables that make caad find them. The file of each has the other's number."""
    for name in ("bin/nvidia-smi", "dev/nvidia0", "dev/nvidia1", "dev/nvidiactl"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(NVIDIA_SMI)
        (folder / name).chmod(0o755)
    (folder / "sitecustomize.py").write_text(SITE.format(devices=str(folder / "dev")))
    path = os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": path}


def make_tellers(folder):
    """Two attacks with outputs of their own, and three defenses."""
    devices = folder / "dev"
    for number, pick in enumerate(("head", "tail")):
        work = EACH % f'cp "$(ls "$1"/*.png | {pick} -1)" $out'
        make_entry(f"submissions/a{number}", "attack", TELL.format(work=work, devices=devices))
    for number in range(3):
        code = TELL.format(work=f"{ANSWER_ONE} # {number}", devices=devices)
        make_entry(f"defenses/d{number}", "defense", code)


def assert_each_had_its_own(runtime):
    told = [log.split() for entry in run_record()["entries"] for log in logs(entry["name"])]
    assert len(told) == 11
    assert {gpu for _, _, gpu, *_ in told} == {"GPU-0", "GPU-1"}
    for _, _, gpu, cores, threads, device, files in told:
        first, _, last = cores.partition("-")
        assert (device, int(threads)) == ("cuda", int(last or first) - int(first) + 1)
        if runtime == "sandbox":
            assert files == f",nvidia{1 - int(gpu[-1])},nvidiactl,"
    together = [
        (one, other) for one, other in combinations(told, 2)
        if float(one[0]) < float(other[1]) and float(other[0]) < float(one[1])
    ]  # fmt: skip
    assert together
    assert all(one[2] != other[2] and one[3] != other[3] for one, other in together)
