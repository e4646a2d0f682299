"""Leaderboards, findings and tables, for a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from caad.findings import Finding, Verdict
from caad.output.views import by_track, printable, table_cells
from caad.standing import Standing
from caad.status import Status


def say(console: Console, text: str, style: str = "") -> None:
    """Never as markup, and never wrapped, so that a command or a path can be copied."""
    console.print(Text(printable(text), style), soft_wrap=True)


def make_table(title: str, header: Sequence[str], right: Sequence[str] = ()) -> Table:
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
        header, *body = table_cells(track, rows)
        numbers = [name for name in header if name not in ("entry", "status")]
        table = make_table(track.heading, header, numbers)
        for row, cells in zip(rows, body, strict=True):
            add_row(table, cells, "" if row.status == Status.OK else "red")
        console.print()
        console.print(table)
        for row in rows:
            if row.detail:
                say(console, f"  {row.entry}: {row.detail}", "dim")
    console.print()
    say(console, summary)
