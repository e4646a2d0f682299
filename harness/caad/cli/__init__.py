"""The `caad` command. Each subcommand imports what it needs, so that the light ones start fast."""

import io
import signal
import sys

import typer

from caad.cli import contests, defenses, entries, machine

app = typer.Typer(
    help="Adversarial-robustness contests: every attack against every defense.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _start() -> None:
    # A name that the terminal's encoding lacks must not cost the user the leaderboard.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGTERM, signal.SIGHUP):  # Clean up, as after Ctrl-C.
        if signal.getsignal(number) is not signal.SIG_IGN:  # Under nohup, play on.
            signal.signal(number, signal.default_int_handler)


app.command()(contests.run)
app.command()(contests.leaderboard)
app.command()(contests.report)
app.command()(contests.logs)
app.command()(contests.clean)
app.command()(entries.new)
app.command()(entries.check)
app.command()(entries.add)
app.command()(defenses.train)
app.command()(defenses.audit)
app.command(name="list")(machine.list_)
app.command()(machine.doctor)
app.command(
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)(machine.model)
