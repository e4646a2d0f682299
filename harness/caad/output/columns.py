"""The leaderboard's columns as people read them, in a terminal, in Markdown and on the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from caad.standing import Figures, Standing
from caad.track import Track

ATTACKS, DEFENSES = (Track.ATTACK, Track.TARGETED), (Track.DEFENSE,)


@dataclass(frozen=True)
class Column:
    """It shows the field `name`, or the range from there to `until`. Text has no `form`."""

    name: str
    title: str
    form: str = ""
    meaning: str = ""
    until: str | None = None
    tracks: Sequence[Track] = tuple(Track)

    def value(self, row: Figures) -> Any:
        return getattr(row, self.name)

    def text(self, row: Figures) -> str:
        value = self.value(row)
        end = getattr(row, self.until) if self.until else value
        if value is None:
            return ""
        if value == end:
            return format(value, self.form)
        # A narrow interval must not look like none.
        form = self.form if format(value, self.form) != format(end, self.form) else ".3%"
        return f"{format(value, form).removesuffix('%')}-{format(end, form)}"


# fmt: off
_ALL = (
    Column("rank", "#", "d"),
    Column("entry", "entry"),
    Column("rate", "rate", ".1%", "The score as a share of the answers that count."),
    Column("ci_low", "95% CI", ".1%",
        "Where the rate would lie on many more images of this kind.", until="ci_high"),
    Column("rank_low", "ranks", "d",
        "The ranks that these images allow, at 95%.", until="rank_high"),
    Column("score", "score", "d",
        "Wrong answers caused, targets hit, or a defense's right answers."),
    Column("transfer_rate", "transfer", ".1%",
        "The rate against opponents that declare none of the entry's models."),
    Column("white_box_rate", "white-box", ".1%",
        "The rate against opponents that declare one of the entry's models."),
    Column("worst_case", "worst", ".1%", "The rate against the hardest opponent."),
    Column("worst_opponent", "against"),
    Column("success_on_correct", "on correct", ".1%",
        "The rate on images that the defense got right when they were clean.", tracks=ATTACKS),
    Column("linf", "L-inf", "d",
        "The largest change of any pixel, in levels of 0-255.", tracks=ATTACKS),
    Column("rms", "RMS", ".1f",
        "An image's root mean square change, on average, in levels.", tracks=ATTACKS),
    Column("clean_accuracy", "clean", ".1%",
        "Accuracy on the clean images. It is no part of the score.", tracks=DEFENSES),
    Column("survival", "survives", ".1%",
        "The share of images that stay right under every attack and epsilon.", tracks=DEFENSES),
    Column("seconds_per_image", "s/image", ".3f", "Seconds per image, start-ups included."),
    Column("seconds", "seconds", ".1f"),
    Column("status", "status"),
)
# fmt: on
COLUMNS = {column.name: column for column in _ALL}

_FIRST = "rank entry score rate ci_low rank_low transfer_rate seconds_per_image status"
_SECOND = (
    "entry clean_accuracy survival success_on_correct white_box_rate worst_case worst_opponent "
    "linf rms seconds"
)


@dataclass(frozen=True)
class Grid:
    """A table of text. `numbers` says which columns hold them."""

    header: list[str]
    numbers: list[bool]
    body: list[list[str]]
    rows: Sequence[Standing]


def by_track(standings: Sequence[Standing]) -> dict[Track, list[Standing]]:
    tracks = {track: [row for row in standings if row.track == track] for track in Track}
    return {track: rows for track, rows in tracks.items() if rows}


def grids(track: Track, rows: Sequence[Standing]) -> Iterator[Grid]:
    """A track's figures in tables that fit 80 columns: the ranking, the details, the epsilons."""
    ranked = [row for row in rows if row.rank]
    for names, shown in (_FIRST, rows), (_SECOND, ranked):
        columns = [c for c in map(COLUMNS.__getitem__, names.split()) if track in c.tracks]
        body = [[column.text(row) for column in columns] for row in shown]
        if body:
            yield Grid([c.title for c in columns], [bool(c.form) for c in columns], body, shown)
    epsilons = [f"eps {level.epsilon}" for row in ranked[:1] for level in row.by_epsilon]
    if len(epsilons) > 1:
        body = [[row.entry, *map(COLUMNS["rate"].text, row.by_epsilon)] for row in ranked]
        yield Grid(["entry", *epsilons], [False, *[True] * len(epsilons)], body, ranked)


def page_columns(rows: Sequence[Standing]) -> list[Column]:
    """Those with anything in them, and the time only per image. A phone shows the first four."""
    filled = (column for column in _ALL if any(map(column.text, rows)))
    return [column for column in filled if column.name != "seconds"]


def _white_box_remark(rows: Sequence[Standing]) -> str | None:
    """Why entries of one track have no transfer rate."""
    ranked = [row for row in rows if row.rank]
    names = [r.entry for r in ranked if r.transfer_rate is None and r.white_box_rate is not None]
    if not names:
        return None
    whose = "" if len(names) == len(ranked) else f" of {', '.join(names)}"
    return f"Every pair{whose} is white-box (a model in common), so transfer is not measured."


def remarks(rows: Sequence[Standing]) -> list[str]:
    details = [f"{row.entry}: {row.detail}" for row in rows if row.detail]
    return [*filter(None, [_white_box_remark(rows)]), *details]
