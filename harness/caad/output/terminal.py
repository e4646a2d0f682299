"""Leaderboards, findings and tables, for a terminal."""

from collections.abc import Iterable, Sequence
from itertools import compress

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from caad.findings import Finding, Verdict
from caad.output.columns import by_track, grids, remarks
from caad.output.views import one_line, printable
from caad.standing import Standing
from caad.status import Status


def say(console: Console, text: str, style: str = "") -> None:
    """Never as markup, and never wrapped, so that a command or a path can be copied."""
    console.print(Text(printable(text), style), soft_wrap=True)


def make_table(title: str | None, header: Sequence[str], right: Sequence[str] = ()) -> Table:
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    table.show_edge = table.pad_edge = False
    table.collapse_padding = True
    for name in header:
        table.add_column(name, justify="right" if name in right else "left", overflow="fold")
    return table


def add_row(table: Table, cells: Sequence[str], style: str = "") -> None:
    table.add_row(*(Text(printable(cell)) for cell in cells), style=style)


def show_findings(console: Console, findings: Iterable[Finding]) -> int:
    """Returns how many are faults."""
    styles = {Verdict.OK: "", Verdict.NOTE: "yellow", Verdict.FAIL: "red"}
    faults = 0
    for finding in findings:
        text = f"{finding.topic}: {finding.text}".replace("\n", "\n      ")
        say(console, f"{finding.verdict:5} {text}", styles[finding.verdict])
        faults += finding.verdict is Verdict.FAIL
    return faults


def show_leaderboards(console: Console, standings: Sequence[Standing], summary: str) -> None:
    for track, rows in by_track(standings).items():
        for number, grid in enumerate(grids(track, rows)):
            numbers = list(compress(grid.header, grid.numbers))
            table = make_table(None if number else track.heading, grid.header, numbers)
            for row, cells in zip(grid.rows, grid.body, strict=True):
                add_row(table, list(map(one_line, cells)), "" if row.status == Status.OK else "red")
            if console.measure(table).maximum >= console.width:
                table.padding = 0
            console.print()
            console.print(table)
        for remark in remarks(rows):
            say(console, f"  {one_line(remark)}", "dim")
    console.print()
    say(console, summary)
