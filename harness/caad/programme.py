"""All the jobs of a contest, some of which are known only once others are done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from caad.job import Job, Result


@dataclass(frozen=True)
class Programme:
    """`sequel` gives the jobs that play on what one of the `leads` has made. `others` need none.

    With no result yet, it gives stand-ins: their entries and sizes are right, but not their keys.
    """

    title: str
    leads: Sequence[Job]
    others: Sequence[Job] = ()
    sequel: Callable[[Job, Result | None], Sequence[Job]] = lambda job, result: ()
