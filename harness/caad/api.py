"""Run a tournament from Python. docs/python.md is the manual."""

import sys
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from caad import places
from caad.results import Results

Place = str | PathLike[str]


def run(
    tournament: Place | Mapping[str, Any] = "quick",
    *,
    out: Place | None = None,
    entries: Place | Sequence[Place] = (),
    baselines: bool = True,
    runtime: str = "auto",
    device: str = "auto",
    gpus: int | Sequence[int] = (),
    jobs: int | None = None,
    executor: str = "local",
    address: str | None = None,
    trust: str | Sequence[str] = (),
    build: str | Sequence[str] = (),
    rerun: str | Sequence[str] = (),
    replace_images: Mapping[str, str] | None = None,
    replace_models: Mapping[str, Place] | None = None,
    all_classifications: bool = False,
    quiet: bool = False,
    **rules: Any,
) -> Results:
    """Play a preset, a tournament file, or a dict of such a file's keys, as `caad run` does.

    `rules` replace keys of the tournament, as in `epsilon=[4, 8]` or `dataset="my_images"`.
    Raises `CaadError` where the command would exit with 1.
    """
    given = {key: value for key, value in locals().items() if key not in ("tournament", "rules")}
    from rich.console import Console

    from caad.options import Options, anchored, dataset_name
    from caad.output.progress import ProgressReporter
    from caad.referee import check_scored, run_tournament
    from caad.reporter import Reporter
    from caad.tournament import load_tournament, validated

    source, rules = _plain(tournament), _plain(rules)
    changed = {key: _plain(value) for key, value in given.items()}
    changed = {k: v for k, v in changed.items() if v != _plain((run.__kwdefaults__ or {})[k])}
    words = [repr(source), *(f"{key}={value!r}" for key, value in (rules | changed).items())]
    if isinstance(rules.get("dataset"), str):
        rules["dataset"] = dataset_name(rules["dataset"])
    chosen = load_tournament(source, rules)
    settings = {key: _listed(given[key]) for key in ("entries", "gpus", "trust", "build", "rerun")}
    settings |= {
        "out": places.expanded(out or Path("results", chosen.name)),
        "baselines": baselines,
        "runtime": runtime,
        "device": device,
        "jobs": jobs,
        "executor": executor,
        "address": address,
        "images": replace_images or {},
        "models": {old: anchored(fspath(new)) for old, new in (replace_models or {}).items()},
        "all_classifications": all_classifications,
        "command_line": (),
        "call": f"caad.run({', '.join(words)})",
    }
    # A notebook asks for colour, but cannot redraw a bar.
    console = Console(stderr=True, force_jupyter=False, force_terminal=sys.stderr.isatty())
    reporter = Reporter() if quiet else ProgressReporter(console)
    results = run_tournament(chosen, validated(Options, settings), reporter)
    check_scored(results)
    return results


def _plain(value: Any) -> Any:
    """As a tournament file would have it: a list for a tuple, range or array, and text for a path.

    That is made absolute, since the file's own paths are relative to the file.
    """
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    if isinstance(value, PathLike):
        return str(places.expanded(value).absolute())
    return value.tolist() if hasattr(value, "tolist") else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | PathLike) else value
