"""The goals of a poisoning tournament: its own, or ones drawn from the seed."""

from collections.abc import Collection

from caad.contents import digest_of
from caad.data.dataset import Dataset
from caad.errors import CaadError
from caad.poisoning.rules import Goal, Poisoning


def choose_goals(
    settings: Poisoning, dataset: Dataset, pool: Collection[int], seed: int
) -> list[Goal]:
    """`pool` has the labels of the attacks' images."""
    tested = {example.label for example in dataset.examples}
    if isinstance(settings.goals, list):
        for number, goal in enumerate(settings.goals, 1):
            _check(goal, f"Goal {number}", tested, dataset)
        return settings.goals

    # Each class is the supplanter once, before any is again.
    classes = sorted(tested & set(pool), key=lambda label: digest_of("supplanter", seed, label))
    if len(classes) <= settings.victims:
        raise CaadError(
            f"A goal needs {settings.victims + 1} classes with both training and test images, and "
            f"{dataset.name} has {len(classes)}. Give more images, or fewer victims."
        )
    goals = []
    for number in range(settings.goals):
        supplanter = classes[number % len(classes)]
        others = sorted(set(classes) - {supplanter}, key=lambda c: digest_of(seed, number, c))
        goals.append(Goal(supplanter=supplanter, victims=sorted(others[: settings.victims])))
    return goals


def _check(goal: Goal, name: str, tested: set[int], dataset: Dataset) -> None:
    space = dataset.space
    for label in goal.supplanter, *goal.victims:
        if not space.first_label <= label <= space.last_label:
            raise CaadError(
                f"{name} names the class {label}, but the labels of {dataset.name} run from "
                f"{space.first_label} to {space.last_label}."
            )
    if unseen := sorted(set(goal.victims) - tested):
        raise CaadError(f"{name} has the victim {unseen[0]}, of which there is no test image.")
    if tested <= {goal.supplanter} or tested <= set(goal.victims):
        raise CaadError(f"{name} cannot be measured: the test images are of its own classes alone.")
