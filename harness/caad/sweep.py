"""One entry under a grid of values: a table's `sweep`."""

import json
import math
from collections import Counter
from itertools import product
from typing import Any

MAX_VARIANTS = 1000
NOT_SWEPT = ("entry", "team", "trusted", "sweep")

Table = dict[str, Any]


def variants(name: str, table: Table) -> dict[str, Table]:
    """A table for each combination, named as `nwsec:step=2:sigma=1.5`. Raises ValueError."""
    fixed = {key: value for key, value in table.items() if key != "sweep" and value is not None}
    grid = table.get("sweep")
    if grid is None:
        return {name: fixed}
    if not grid:
        raise ValueError("sweep is empty. Give lists of values, as in sweep = { steps = [5, 10] }")
    for key, values in grid.items():
        if key in NOT_SWEPT:
            raise ValueError(f"{key} cannot be swept; only models and parameters can")
        if key in fixed:
            raise ValueError(f"{key} is both set and swept")
        if not values:
            raise ValueError(f"the sweep has no value for {key}")
        (value, count), *_ = Counter(_shown(value).casefold() for value in values).most_common()
        if count > 1:
            raise ValueError(f"the sweep has {key} = {value} {count} times")
    if (count := math.prod(map(len, grid.values()))) > MAX_VARIANTS:
        raise ValueError(f"the sweep has {count:,} combinations; the limit is {MAX_VARIANTS:,}")

    choices = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return {
        name + "".join(f":{key}={_shown(value)}" for key, value in chosen.items()): (
            {"entry": name} | fixed | chosen
        )
        for chosen in choices
    }


def _shown(value: object) -> str:
    if isinstance(value, list):
        return "+".join(map(_shown, value))
    return value if isinstance(value, str) else json.dumps(value, default=str)
