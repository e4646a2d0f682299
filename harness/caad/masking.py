"""An audit's result, and the signs of gradient masking in it (Athalye et al., 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from caad.scores import Flags

PLAIN = ("fgsm", "bim", "pgd")
ATTACKS = (*PLAIN, "adaptive", "square")
ALARM_POINTS = 10
SIGN_POINTS = 5
THIN_FLOW = 0.05


class Probe(BaseModel):
    """What the kit found and spent. `flow` is the share of gradient entries that are not 0."""

    random: bool
    flow: float | None
    steps: int
    restarts: int
    queries: int


@dataclass(frozen=True, eq=False)
class Audit:
    """`right` has, for "clean" and each attack, a flag per image of `ids`. So has `curve`."""

    defense: str
    dataset: str
    setting: str
    epsilon: int
    probe: Probe
    ids: list[str]
    right: dict[str, Flags]
    curve: dict[int, Flags]

    @property
    def worst(self) -> Flags:
        return self.curve[self.epsilon]

    @property
    def plain(self) -> Flags:
        """The images that stand up to all the attacks that trust the defense's gradient."""
        return np.asarray(np.all([self.right[name] for name in PLAIN], axis=0))

    @property
    def gap(self) -> float:
        return points(self.plain, self.worst)

    @property
    def alarm(self) -> bool:
        return self.gap > ALARM_POINTS

    def verdict(self) -> str:
        figures = (
            f"Attacks that trust its gradient leave {self.plain.mean():.1%} right, and all attacks "
            f"together leave {self.worst.mean():.1%}"
        )
        if self.alarm:
            return (
                f"Gradient masking: it is weaker than it looks. {figures}. That is a gap of "
                f"{self.gap:.1f} points, and only the lower figure says anything about robustness."
            )
        outlook = "A stronger attack may find more" if self.worst.any() else "It is not robust"
        return (
            f"No alarm for masking. {figures}: a gap of {self.gap:.1f} points, where over "
            f"{ALARM_POINTS} would raise it. {outlook}."
        )

    def signs(self) -> Iterator[str]:
        right, flow = self.right, self.probe.flow
        if flow is None:
            yield "No gradient reaches its input, so FGSM, BIM and PGD attack blindly."
        elif flow == 0:
            yield "Its gradient is zero, so FGSM, BIM and PGD attack blindly."
        elif flow < THIN_FLOW:
            yield f"{1 - flow:.2%} of the entries of its gradient are zero."
        if points(right["bim"] & right["pgd"], right["fgsm"]) > SIGN_POINTS:
            yield "One step does more harm than many, so its gradient misleads."
        if points(self.plain, right["square"]) > SIGN_POINTS:
            yield "An attack that uses no gradient does better than those that follow it."
        if points(self.plain, right["adaptive"]) > SIGN_POINTS:
            yield "The adaptive attack does better than plain PGD."
        if 100 * self.curve[255].mean() > SIGN_POINTS:
            yield (
                "Some images stand even where the attack may replace them outright. The attacks "
                "are failing, so the true accuracy is likely lower than any shown here."
            )

    def as_record(self) -> dict[str, Any]:
        columns = self.right | {"worst_case": self.worst}
        return {
            "format": 1,
            **{key: getattr(self, key) for key in ("defense", "dataset", "setting", "epsilon")},
            **self.probe.model_dump(),
            "accuracy": {name: float(flags.mean()) for name, flags in columns.items()},
            "curve": [{"epsilon": e, "accuracy": float(f.mean())} for e, f in self.curve.items()],
            "gap": self.gap,
            "alarm": self.alarm,
            "verdict": self.verdict(),
            "signs": list(self.signs()),
            "images": [
                {"id": image} | {name: bool(flags[index]) for name, flags in columns.items()}
                for index, image in enumerate(self.ids)
            ],
        }


def points(higher: Flags, lower: Flags) -> float:
    """The difference between two accuracies, in percentage points."""
    return 100 * (int(higher.sum()) - int(lower.sum())) / len(higher)
