"""What the page's script draws, as plain data."""

from typing import Any

from caad.output.columns import by_track
from caad.output.views import one_line
from caad.report.pictures import Gallery
from caad.results import Results
from caad.standing import Figures, Standing
from caad.track import Track


def chart_data(results: Results, gallery: Gallery) -> dict[str, Any]:
    """`levels` are the epsilons or the budgets, as `axis` says."""
    tracks = by_track(results.leaderboard)
    levels = sorted({level for row in results.leaderboard for level in row.curve})
    names = results.record.get("class_names", {})
    return {
        "axis": "budget" if results.poisoning else "epsilon",
        "levels": levels,
        "entries": {track: [_entry(r) for r in rows if r.rank] for track, rows in tracks.items()},
        "maps": {
            track: _heat_map(results, track, gallery, levels)
            for track in dict.fromkeys(Track(pair.track) for pair in results.pairs)
        },
        "goals": results.record.get("goals", []),
        "pictures": gallery.pictures,
        "classes": {label: one_line(name) for label, name in names.items()},
    }


def _entry(row: Standing) -> dict[str, Any]:
    def point(figures: Figures) -> dict[str, float | None]:
        return {"rate": figures.rate, "low": figures.ci_low, "high": figures.ci_high}

    levels = list(map(point, row.curve.values()))
    name = one_line(row.entry)
    return {"name": name, "seconds": row.seconds_per_image, "levels": levels, **point(row)}


def _heat_map(
    results: Results, track: Track, gallery: Gallery, levels: list[int]
) -> dict[str, Any]:
    """Rows and columns go by rank. `scores` is (attacks, defenses, levels), each `outOf` a most."""
    played = [row for row in results.leaderboard if row.curve]
    own = (pair for pair in results.pairs if pair.track == track)
    pairs = {(pair.attack, pair.defense, getattr(pair, played[0].AXIS)): pair for pair in own}
    attacks = [row.entry for row in played if row.track == track]
    defenses = [row.entry for row in played if Track(row.track).defends]
    cells = [[[pairs[a, d, level] for level in levels] for d in defenses] for a in attacks]
    shown = {
        "attacks": list(map(one_line, attacks)),
        "defenses": list(map(one_line, defenses)),
        "scores": [[[pair.score for pair in cell] for cell in row] for row in cells],
        "counted": [[int(cell[0].scores_attack) for cell in row] for row in cells],
    }
    if results.poisoning:
        return shown | _confusion(results, track, cells)
    return shown | {
        "outOf": results.pairs[0].images,
        "whiteBox": [[int(cell[0].white_box) for cell in row] for row in cells],
        "examples": _examples(results, track, gallery, attacks, defenses),
    }


def _confusion(results: Results, track: Track, cells: list[list[list[Any]]]) -> dict[str, Any]:
    """`confusion` is (attacks, defenses, budgets, goals). A public page has no goals."""
    by_goal: dict[tuple[str, str, int], list[Any]] = {}
    for each in results.record.get("confusion", []):
        if each["track"] == track:
            key = each["attack"], each["defense"], each["budget"]
            by_goal.setdefault(key, []).append(each["counts"])
    matrices = [
        [[by_goal.get((pair.attack, pair.defense, pair.budget)) for pair in cell] for cell in row]
        for row in cells
    ]
    return {"outOf": 1, "specific": track is Track.SPECIFIC, "confusion": matrices}


def _examples(
    results: Results, track: Track, gallery: Gallery, attacks: list[str], defenses: list[str]
) -> list[dict[str, Any]]:
    order = list(map(results.defenses.index, defenses))
    facts = ("epsilon", "label", "target", "pictures", "linf", "rms", "gain")
    by_defense = ("answers", "clean_answers", "won")
    return [
        {
            "attack": attacks.index(example["attack"]),
            "id": one_line(example["id"]),
            **{key: example[key] for key in facts},
            **{key: [example[key][place] for place in order] for key in by_defense},
        }
        for example in gallery.examples
        if example["track"] == track
    ]
