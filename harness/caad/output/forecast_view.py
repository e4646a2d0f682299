"""What `caad run --dry-run` prints."""

from collections.abc import Mapping

from rich.console import Console

from caad.forecast import Forecast, amount
from caad.job import Player, image_count
from caad.output.terminal import add_row, make_table, say

HEADER = ["Entry", "Track", "Stored", "To run", "Images", "Disk", "Time"]


def show_forecast(
    console: Console, ahead: Forecast, seconds: Mapping[Player, float], slots: int
) -> None:
    table, loads = make_table("Jobs", HEADER, HEADER[2:]), ahead.workloads
    for player, load in loads.items():
        counts = len(load.stored), len(load.to_run), image_count(load.to_run)
        costs = amount(load.bytes_kept), _span(seconds[player]) if player in seconds else "unknown"
        cells = [f"{count:,}" for count in counts] + [*(costs if load.to_run else ("", ""))]
        add_row(table, [player.entry.name, player.entry.track, *cells])
    console.print(table)

    to_run = sum(len(load.to_run) for load in loads.values())
    stored = sum(len(load.stored) for load in loads.values())
    say(console, f"Jobs: {to_run:,} to run, {stored:,} stored.")
    if waiting := sum(load.waiting for load in loads.values()):
        say(console, f"  {waiting:,} wait for an attack's images, and may turn out to be stored.")
    say(
        console,
        f"Disk: {amount(ahead.kept)} to keep and {amount(ahead.working)} to work in, of "
        f"{amount(ahead.free)} free.",
    )
    unknown = sum(len(load.to_run) for player, load in loads.items() if player not in seconds)
    if to_run and unknown == to_run:
        say(console, "Time: unknown, since none of these entries has played here on this device.")
    elif to_run:
        busy = min(slots, to_run - unknown)
        rest = f", and more for {unknown:,} jobs of entries that have not played" * bool(unknown)
        time = _span(sum(seconds.values()) / busy)
        say(console, f"Time: about {time} with {busy} at once, going by earlier jobs{rest}.")


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
