"""The leaderboard's columns as people read them, in a terminal, in Markdown and on the page."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from caad.standing import Figures, Standing
from caad.track import EVASION_TRACKS, POISONING_TRACKS, Track

ATTACKS, DEFENSES = (Track.ATTACK, Track.TARGETED), (Track.DEFENSE,)
POISONERS, UPDATERS = (Track.GENERIC, Track.SPECIFIC), (Track.TRAINING_DEFENSE,)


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
    Column("rate", "rate", ".1%",
        "The score as a share of the answers that count.", tracks=EVASION_TRACKS),
    Column("rate", "score", ".1%",
        "Error-generic: CTT. Error-specific: CFT less what the others lost. A defense: accuracy. "
        "Each is a mean over opponents, budgets, goals and seeds.", tracks=POISONING_TRACKS),
    Column("ci_low", "95% CI", ".1%",
        "Where the rate would lie on many more images of this kind.", "ci_high", EVASION_TRACKS),
    Column("ci_low", "95% CI", ".1%",
        "Where the score would lie over many more goals and seeds.", "ci_high", POISONING_TRACKS),
    Column("rank_low", "ranks", "d",
        "The ranks that this sample allows, at 95%.", until="rank_high"),
    Column("score", "score", "d",
        "Wrong answers caused, targets hit, or a defense's right answers.", tracks=EVASION_TRACKS),
    Column("ctt_before", "CTT before", ".1%", tracks=[Track.GENERIC]),
    Column("ctt", "CTT", ".1%",
        "Change to target: the share of the other classes' images that are taken for the "
        "supplanter.", tracks=POISONERS),
    Column("cft_before", "CFT before", ".1%", tracks=[Track.SPECIFIC]),
    Column("cft", "CFT", ".1%",
        "Change from target: the share of the victims' images that are misclassified.",
        tracks=[Track.SPECIFIC]),
    Column("accuracy_lost", "others lost", "z.1%",
        "The fall in accuracy on all classes but the victims.", tracks=[Track.SPECIFIC]),
    Column("accuracy_before", "before", ".1%",
        "The model's accuracy without any update.", tracks=UPDATERS),
    Column("transfer_rate", "transfer", ".1%",
        "The rate against opponents that declare none of the entry's models.",
        tracks=EVASION_TRACKS),
    Column("white_box_rate", "white-box", ".1%",
        "The rate against opponents that declare one of the entry's models.",
        tracks=EVASION_TRACKS),
    Column("worst_case", "worst", ".1%", "The rate against the hardest opponent."),
    Column("worst_opponent", "against"),
    Column("success_on_correct", "on correct", ".1%",
        "The rate on images that the defense got right when they were clean.", tracks=ATTACKS),
    Column("linf", "L-inf", "d",
        "The largest change of any pixel, in levels of 0-255.", tracks=ATTACKS + POISONERS),
    Column("rms", "RMS", ".1f",
        "An image's root mean square change, on average, in levels.", tracks=ATTACKS + POISONERS),
    Column("clean_accuracy", "clean", ".1%",
        "Accuracy on the clean images. It is no part of the score.", tracks=DEFENSES),
    Column("survival", "survives", ".1%",
        "The share of images that stay right under every attack and epsilon.", tracks=DEFENSES),
    Column("seconds_per_image", "s/image", ".3f", "Seconds per image, start-ups included."),
    Column("seconds", "seconds", ".1f"),
    Column("status", "status"),
)
# fmt: on

_SHORT = {"epsilon": "eps", "budget": "budget"}
_FIRST = (
    "rank entry score rate ci_low rank_low transfer_rate cft accuracy_lost seconds_per_image status"
)
_SECOND = (
    "entry clean_accuracy survival success_on_correct white_box_rate ctt_before cft_before "
    "accuracy_before worst_case worst_opponent linf rms seconds"
)


@dataclass(frozen=True)
class Grid:
    """A table of text. `numbers` says which columns hold them."""

    header: list[str]
    numbers: list[bool]
    body: list[list[str]]
    rows: Sequence[Standing]


def columns_of(tracks: Iterable[Track]) -> list[Column]:
    shown = set(tracks)
    return [column for column in _ALL if shown.intersection(column.tracks)]


def by_track(standings: Sequence[Standing]) -> dict[Track, list[Standing]]:
    tracks = {track: [row for row in standings if row.track == track] for track in Track}
    return {track: rows for track, rows in tracks.items() if rows}


def grids(track: Track, rows: Sequence[Standing]) -> Iterator[Grid]:
    """A track's figures in tables that fit 80 columns: the ranking, the details, the curve."""
    ranked = [row for row in rows if row.rank]
    own = {column.name: column for column in columns_of([track])}
    for names, shown in (_FIRST, rows), (_SECOND, ranked):
        columns = [own[name] for name in names.split() if name in own]
        body = [[column.text(row) for column in columns] for row in shown]
        if body:
            yield Grid([c.title for c in columns], [bool(c.form) for c in columns], body, shown)
    levels = [f"{_SHORT[row.AXIS]} {level}" for row in ranked[:1] for level in row.curve]
    if len(levels) > 1:
        body = [[row.entry, *map(own["rate"].text, row.curve.values())] for row in ranked]
        yield Grid(["entry", *levels], [False, *[True] * len(levels)], body, ranked)


def page_columns(track: Track, rows: Sequence[Standing]) -> list[Column]:
    """Those with anything in them, and the time only per image. A phone shows the first four."""
    filled = (column for column in columns_of([track]) if any(map(column.text, rows)))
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
