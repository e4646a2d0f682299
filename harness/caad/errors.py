"""The two kinds of failure: one stops the run, the other costs a single entry."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class CaadError(Exception):
    """The organiser's input or machine is at fault. Nothing is scored or stored for it."""


class EntryError(Exception):
    """An entry cannot play, through its own files or choices. The others play on."""


def explain(error: "ValidationError") -> str:
    """Pydantic's findings in one line, each behind the key that it concerns."""
    findings = []
    for finding in error.errors():
        key = ".".join(map(str, finding["loc"]))
        problem = "unknown key" if finding["type"] == "extra_forbidden" else finding["msg"]
        findings.append(f"{key}: {problem}" if key else problem)
    return "; ".join(findings)
