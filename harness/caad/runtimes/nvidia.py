"""The device files through which a program reaches one GPU."""

import re
import subprocess
from functools import cache
from pathlib import Path

DEVICES = Path("/dev")
CARD = re.compile(r"nvidia\d+")


@cache
def device_nodes(gpu: str) -> list[Path]:
    """The driver's own and that of the card with this UUID, or of all for a MIG instance."""
    nodes = sorted(DEVICES.glob("nvidia*"))
    if sum(bool(CARD.fullmatch(node.name)) for node in nodes) < 2:
        return nodes
    report = subprocess.run(["nvidia-smi", "-q", "-i", gpu], capture_output=True, text=True)
    minor = re.search(r"Minor Number\s*: (\d+)", report.stdout)
    own = minor and f"nvidia{minor[1]}"
    return [node for node in nodes if not own or node.name == own or not CARD.fullmatch(node.name)]
