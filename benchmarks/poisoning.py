"""COEG and COES beside label flipping, against plain updating, over budgets and learning rates.

    python benchmarks/poisoning.py mnist|cifar10|imagenet [--seed 1] [--out results]

Each figure is a mean over the goals and seeds. The settings were chosen on other goals and samples
than those of the default seed.
"""

import argparse
from pathlib import Path
from typing import Any

import caad
from measuring import need, print_table, processor

SETTINGS: dict[str, dict[str, Any]] = {
    "mnist": {
        "data": "MNIST",
        "rules": {},
        "poisoning": {"budget": [10, 40, 160]},
        "rates": [0.002, 0.02, 0.1],
    },
    "cifar10": {
        "data": "cifar10-subset.tar.gz",
        "rules": {
            "epsilon": 8,
            "trained": {
                "standard": {
                    "recipe": "standard", "epochs": 10, "batch_size": 64, "learning_rate": 0.002
                }
            },
        },
        "poisoning": {"budget": [10, 40, 160]},
        "rates": [0.0003, 0.003, 0.02],
    },
    "imagenet": {
        "data": "nips17-200",
        "rules": {"epsilon": 16, "models": "timm/resnet18.a1_in1k"},
        "poisoning": {"budget": [20], "goals": 3, "seeds": 1, "victims": 5},
        "rates": [0.002, 0.02],
    },
}  # fmt: skip
ATTACKS: dict[str, dict[str, Any]] = {
    "clean_update": {},
    "label_flip": {},
    "coeg": {},
    "coes": {},
    "coes_in_full": {"entry": "coes", "others": 1.0},
}
PLAYERS = {
    "generic": ["label_flip", "coeg"],
    "specific": ["clean_update", "label_flip", "coes", "coes_in_full"],
}


def play(name: str, game: str, rate: float, seed: int, out: Path) -> dict[tuple[str, int], Any]:
    """The pairs, by attack and budget."""
    chosen = SETTINGS[name]
    cases = {"goals": 4, "seeds": 3, "games": game, "learning_rate": rate}
    tournament = {
        "dataset": need(chosen["data"]),
        "seed": seed,
        "limit": 1000,
        "epsilon": 76,
        "models": "standard",
        "trained": {"standard": {"recipe": "standard", "epochs": 1, "batch_size": 32}},
        "poisoning": cases | chosen["poisoning"],
        "poisoning_attacks": {attack: ATTACKS[attack] for attack in PLAYERS[game]},
        "training_defenses": {"plain_update": {}},
    }
    results = caad.run(
        tournament | chosen["rules"], out=out / f"poisoning-{name}", runtime="process"
    )
    return {(pair.attack, pair.budget): pair for pair in results.pairs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=SETTINGS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results"))
    arguments = parser.parse_args()

    rows, chosen = [], SETTINGS[arguments.data]
    for rate in chosen["rates"]:
        generic, specific = (
            play(arguments.data, game, rate, arguments.seed, arguments.out) for game in PLAYERS
        )
        for budget in chosen["poisoning"]["budget"]:
            clean, *aimed = (specific[attack, budget] for attack in PLAYERS["specific"])
            cost = 100 * (clean.accuracy_before - clean.accuracy)
            ctt = [f"{generic[attack, budget].ctt:.2f}" for attack in PLAYERS["generic"]]
            cft = [f"{pair.cft:.2f} / {100 * pair.accuracy_lost:z.1f}" for pair in aimed]
            rows.append([rate, budget, f"{cost:z.1f}", *ctt, *cft])
    print(f"{processor()}; {arguments.data}; {clean.updates} updates for each figure")
    print(
        f"Before: accuracy {clean.accuracy_before:.1%}, CTT {clean.ctt_before:.3f}, the victims' "
        f"CFT {clean.cft_before:.2f}. Costs and losses are in points.\n"
    )
    header = ["rate", "budget", "clean cost", *(f"CTT: {name}" for name in PLAYERS["generic"])]
    print_table([*header, *(f"CFT / loss: {name}" for name in PLAYERS["specific"][1:])], rows)


if __name__ == "__main__":
    main()
