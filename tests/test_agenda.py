"""The order of launches, whatever the order in which they end."""

from dataclasses import dataclass
from random import Random
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from caad.agenda import Agenda
from caad.launches import LAUNCH_IMAGES
from caad.programme import Programme


@dataclass(eq=False)
class Player:
    name: str
    effort: float
    trusted: bool = False
    entry = SimpleNamespace(metadata=SimpleNamespace(uses_deadline=False))


@dataclass(eq=False)
class Job:
    player: Player
    pixels: object
    images: int

    key = property(lambda self: f"{self.player.name} on {self.pixels}")
    may_share = property(lambda self: self.player.trusted)


def launches_of(outputs, images, stored, lanes, seed):
    """Attack i makes the pixels `outputs[i]`. Those among `stored` have played before."""
    defenses = [Player("own", 1, trusted=True), Player("team", 2)]
    leads = [Job(Player(f"attack {i}", i % 3), "clean", images) for i in range(len(outputs))]
    made = {job.key: pixels for job, pixels in zip(leads, outputs, strict=True)}
    results = {job.key: made[job.key] for i, job in enumerate(leads) if i in stored}

    def sequel(job, result):
        return [Job(defense, result, images) for defense in defenses]

    clean = [Job(defense, "clean", images) for defense in defenses]
    agenda = Agenda(Programme("", leads, clean, sequel), lambda job: job.key in results, results)
    expected = {job.key for job in clean} | (made.keys() - results.keys())
    expected |= {job.key for pixels in outputs for job in sequel(None, pixels)}
    random, running, done = Random(seed), [], []
    while agenda or running:
        while len(running) < lanes and (launch := agenda.take(alone=False)):
            assert all(job.pixels in ("clean", *results.values()) for job in launch)
            running.append(launch)
        launch = running.pop(random.randrange(len(running)))
        results |= {job.key: made.get(job.key) for job in launch}
        agenda.settled(launch)
        done.append(tuple(job.key for job in launch))
        assert len(launch) == 1 or (launch[0].may_share and len(launch) * images <= LAUNCH_IMAGES)
    assert sorted(key for launch in done for key in launch) == sorted(expected)
    assert agenda.jobs == len(expected)
    return set(done)


@given(
    outputs=st.lists(st.sampled_from(["clean", *"abcdefg"]), min_size=1, max_size=12),
    images=st.sampled_from([20, 700, 1000]),
    stored=st.sets(st.integers(0, 11)),
    lanes=st.integers(2, 9),
    seed=st.integers(),
)
def test_each_job_plays_once_after_its_images_exist_and_always_in_the_same_company(
    outputs, images, stored, lanes, seed
):
    serial = launches_of(outputs, images, stored, 1, 0)
    assert launches_of(outputs, images, stored, lanes, seed) == serial
