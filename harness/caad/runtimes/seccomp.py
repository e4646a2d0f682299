"""The system calls that a sandboxed entry does not get, as a BPF program for bubblewrap."""

import errno
import platform
import struct

# By machine: its audit number, sched_setaffinity, and add_key, which request_key and keyctl follow.
MACHINES = {"x86_64": (0xC000003E, 203, 248), "aarch64": (0xC00000B7, 122, 217)}
IO_URING_SETUP = 425
FOREIGN_ABI = 0x40000000

LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000


def program() -> bytes | None:
    """None on a machine whose calls we do not know.

    Setting the affinity succeeds and does nothing, so an entry keeps to its cores; io_uring would
    run work off them. Namespaces do not hide the user's keyrings.
    """
    if platform.machine() not in MACHINES:
        return None
    architecture, set_affinity, add_key = MACHINES[platform.machine()]
    errors = {set_affinity: 0, IO_URING_SETUP: errno.ENOSYS}
    errors |= dict.fromkeys(range(add_key, add_key + 3), errno.EPERM)

    unknown = (RETURN, 0, 0, FAIL | errno.ENOSYS)
    steps = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, architecture), unknown]
    steps += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, FOREIGN_ABI), unknown]
    for call, error in errors.items():
        steps += [(IF_EQUAL, 0, 1, call), (RETURN, 0, 0, FAIL | error)]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, (RETURN, 0, 0, ALLOW)])
