"""An audit, for a terminal."""

from rich.console import Console

from caad.masking import Audit
from caad.output.terminal import add_row, make_table, say
from caad.scores import Flags

BAR = 40


def show_audit(console: Console, audit: Audit) -> None:
    probe = audit.probe
    methods = {
        "clean": "no attack",
        "fgsm": "one step along its gradient",
        "bim": f"{probe.steps} steps",
        "pgd": f"{probe.steps} steps from each of {probe.restarts} random starts",
        "adaptive": "Auto-PGD with BPDA" + " and EOT" * probe.random,
        "square": f"no gradient, {probe.queries} queries",
    }
    header = ["attack", "right", "accuracy", "method"]
    table = make_table(f"Accuracy at epsilon {audit.epsilon}", header, header[1:3])
    for name, flags in audit.right.items():
        add_row(table, [name, *_figures(flags), methods[name]])
    add_row(table, ["worst case", *_figures(audit.worst), "right under every attack"], "bold")

    header = ["epsilon", "right", "accuracy", ""]
    curve = make_table("Worst case over epsilon", header, header[:3])
    for epsilon, flags in audit.curve.items():
        add_row(curve, [str(epsilon), *_figures(flags), "#" * round(BAR * flags.mean())])

    console.print("", table, "", curve, "")
    say(console, audit.verdict(), "bold red" if audit.alarm else "bold")
    for sign in audit.signs():
        say(console, f"  Sign: {sign}")
    if probe.random:
        say(console, "  It is random, and the worst case counts each attack's one draw against it.")
    say(console, f"{audit.defense}: {len(audit.ids)} images of {audit.dataset}, {audit.setting}")


def _figures(flags: Flags) -> list[str]:
    return [f"{flags.sum()}/{len(flags)}", f"{flags.mean():.1%}"]
