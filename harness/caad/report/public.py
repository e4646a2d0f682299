"""A run's results without its secrets."""

from dataclasses import replace

from caad.results import Results
from caad.standing import NO_JUDGE, Standing
from caad.status import Status

# Only what is listed here passes, so that a key which run.json gains stays private.
SHARED = {
    "settings": ("tournament", "started", "epsilon", "runtime", "limits"),
    "poisoning": (
        *("goals", "seeds", "budget", "pool", "clean_share"),
        *("learning_rate", "epochs", "batch_size", "momentum"),
    ),
    "dataset": ("images", "classes"),
    "hardware": ("device", "gpus", "cores"),
    "versions": ("caad",),
}


def for_the_public(results: Results) -> Results:
    """Of all text, only the names of the tournament, the entries and the teams are left."""
    record = results.record
    kept = {
        part: {key: record[part][key] for key in keys if key in record[part]}
        for part, keys in SHARED.items()
        if part in record
    }
    entries = [{"name": e["name"], "track": e["track"]} for e in record.get("entries", [])]
    leaderboard = [replace(row, detail=_fixed_words(row)) for row in results.leaderboard]
    return Results(results.folder, "", leaderboard, results.pairs, kept | {"entries": entries})


def _fixed_words(row: Standing) -> str:
    no_judge = NO_JUDGE * (NO_JUDGE in row.detail.split("; "))
    return "; ".join(filter(None, [Status(row.status).meaning, no_judge]))
