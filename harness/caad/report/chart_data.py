"""What the page's script draws, as plain data."""

from typing import Any

from caad.output.columns import by_track
from caad.output.views import one_line
from caad.report.pictures import Gallery
from caad.results import Results
from caad.standing import Figures, Standing
from caad.track import Track


def chart_data(results: Results, gallery: Gallery) -> dict[str, Any]:
    tracks = by_track(results.leaderboard)
    epsilons = sorted({level.epsilon for level in results.by_epsilon})
    names = results.record.get("class_names", {})
    return {
        "epsilons": epsilons,
        "entries": {track: [_entry(r) for r in rows if r.rank] for track, rows in tracks.items()},
        "maps": {
            track: _heat_map(results, track, gallery, epsilons)
            for track in dict.fromkeys(Track(pair.track) for pair in results.pairs)
        },
        "pictures": gallery.pictures,
        "classes": {label: one_line(name) for label, name in names.items()},
    }


def _entry(row: Standing) -> dict[str, Any]:
    def point(figures: Figures) -> dict[str, float | None]:
        return {"rate": figures.rate, "low": figures.ci_low, "high": figures.ci_high}

    levels = [point(level) for level in row.by_epsilon]
    name = one_line(row.entry)
    return {"name": name, "seconds": row.seconds_per_image, "levels": levels, **point(row)}


def _heat_map(
    results: Results, track: Track, gallery: Gallery, epsilons: list[int]
) -> dict[str, Any]:
    """Rows and columns go by rank. `scores` is (attacks, defenses, epsilons)."""
    pairs = {(p.attack, p.defense, p.epsilon): p for p in results.pairs if p.track == track}
    played = [row for row in results.leaderboard if row.by_epsilon]
    attacks = [row.entry for row in played if row.track == track]
    defenses = [row.entry for row in played if row.track == Track.DEFENSE]
    cells = [[[pairs[a, d, e] for e in epsilons] for d in defenses] for a in attacks]
    order = list(map(results.defenses.index, defenses))

    def shown(example: dict[str, Any]) -> dict[str, Any]:
        facts = ("epsilon", "label", "target", "pictures", "linf", "rms", "gain")
        by_defense = ("answers", "clean_answers", "won")
        return {
            "attack": attacks.index(example["attack"]),
            "id": one_line(example["id"]),
            **{key: example[key] for key in facts},
            **{key: [example[key][place] for place in order] for key in by_defense},
        }

    return {
        "attacks": list(map(one_line, attacks)),
        "defenses": list(map(one_line, defenses)),
        "images": results.pairs[0].images,
        "scores": [[[pair.score for pair in cell] for cell in row] for row in cells],
        "whiteBox": [[int(cell[0].white_box) for cell in row] for row in cells],
        "counted": [[int(cell[0].scores_attack) for cell in row] for row in cells],
        "examples": [shown(each) for each in gallery.examples if each["track"] == track],
    }
