"""run.json: what was run, with what and on what, so that it can be checked and repeated."""

import platform
from collections.abc import Collection, Sequence
from dataclasses import asdict
from importlib import metadata
from typing import Any

import psutil

from caad.batch import Shard
from caad.contents import digest_of
from caad.contest import Contest
from caad.executors.executor import Executor, memory_gb
from caad.job import Job, Player
from caad.results import RUN_FORMAT

PACKAGES = ("caad", "numpy", "pillow", "torch", "torchvision", "timm")


def describe_run(
    contest: Contest,
    shards: Sequence[Shard],
    *,
    settings: dict[str, Any],
    executor: Executor,
    played: Collection[str],
    notes: Sequence[str],
) -> dict[str, Any]:
    dataset = contest.dataset
    pixels = list(dict.fromkeys(shard.clean.digest for shard in shards))
    labels = [(example.label, example.target) for example in dataset.examples]
    judges = [d.entry.name for d, on in zip(contest.defenses, contest.judges, strict=True) if on]
    return {
        "format": RUN_FORMAT,
        "settings": settings,
        "isolated": contest.isolated,
        "notes": list(notes),
        "versions": {"python": platform.python_version()} | {p: _version(p) for p in PACKAGES},
        "hardware": {
            "platform": platform.platform(),
            "cores": psutil.cpu_count(),
            "memory_gb": memory_gb(),
            "device": executor.device,
            "gpus": [gpu for machine in executor.machines for gpu in machine.gpus],
            "machines": list(map(asdict, executor.machines)),
        },
        "dataset": {
            "name": dataset.name,
            "images": len(dataset.examples),
            **asdict(dataset.space),
            "digest": digest_of(pixels, labels),
        },
        "judges": judges,
        "entries": [_describe_player(player) for player in contest.jobs],
        "jobs": [
            _describe_job(job, contest) | {"reused": key not in played}
            for jobs in contest.jobs.values()
            for key, job in jobs.items()
        ],
    }


def _version(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def _describe_player(player: Player) -> dict[str, Any]:
    entry = player.entry
    return {
        "name": entry.name,
        "track": entry.track,
        "folder": str(entry.folder),
        "digest": entry.contents.digest,
        "params": entry.params,
        "models": [
            {"name": model.name, "revision": model.revision, "digest": model.contents.digest}
            for model in player.models
        ],
        "image": player.image,
        "kit": player.kit.digest if player.kit else None,
        "trusted": entry.trusted,
    }


def _describe_job(job: Job, contest: Contest) -> dict[str, Any]:
    result = contest.results[job.key]
    return {
        "key": job.key,
        "entry": job.player.entry.name,
        "track": job.player.entry.track,
        "epsilon": job.epsilon,
        "images": job.images,
        "runtime": job.conditions.runtime,
        "status": result.status,
        "seconds": round(result.seconds, 3),
    }
