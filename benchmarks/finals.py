"""`caad run` at the size of the 2017 finals, with every job already in the store.

The answers are synthetic. The images are real photographs under noise of epsilon 16, and are linked
into the store many times over.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from caad import images
from caad.batch import Material
from caad.evasion import plan
from caad.evasion.schedule import gather
from caad.job import Result
from caad.lineup import assemble
from caad.options import Options
from caad.reporter import Reporter
from caad.status import Status
from caad.tournament import load_tournament
from caad.track import Track
from caad.venue import Venue, open_venue
from measuring import need, print_table, processor

FIELD = {Track.ATTACK: 91, Track.TARGETED: 65, Track.DEFENSE: 107}
EPSILON = 16


def write_contest(
    folder: Path, photographs: list[Path], count: int, field: dict[Track, int]
) -> None:
    (folder / "data").mkdir(parents=True)
    labels = np.random.default_rng(0).integers(1, 1001, count)
    for index in range(count):
        (folder / "data" / f"{index:05}.png").symlink_to(photographs[index % len(photographs)])
    rows = "".join(f"{index:05},{label}\n" for index, label in enumerate(labels))
    (folder / "data" / "images.csv").write_text(f"ImageId,TrueLabel\n{rows}")
    for track, entries in field.items():
        for number in range(entries):
            entry = folder / "entries" / f"team_{number:03}_{track}"
            entry.mkdir(parents=True)
            (entry / "run.sh").write_text(f"exit 1  # {entry.name} is never started.\n")
            metadata = {"type": track, "entry_point": "run.sh"}
            (entry / "metadata.json").write_text(json.dumps(metadata))
    (folder / "finals.toml").write_text(f'dataset = "data"\nfirst_label = 1\nepsilon = {EPSILON}\n')


def fill_store(folder: Path) -> None:
    tournament = load_tournament(str(folder / "finals.toml"), {})
    options = Options(
        out=folder / "out", entries=[folder / "entries"], runtime="process", device="cpu"
    )
    lineup = assemble(tournament, options)
    with open_venue(tournament, options, lineup, gather, Reporter(), lambda _: None) as venue:
        rounds = plan.plan_rounds(venue.attacks, venue.shards, [EPSILON], venue.terms)
        results = _attack(rounds, venue, folder / "noisy")
        games = plan.plan_clean_games(venue.defenses, venue.shards, venue.terms)
        _defend(games + plan.plan_games(venue.defenses, rounds, results, venue.store), venue)


def _attack(rounds: list[plan.Round], venue: Venue[Material], pool: Path) -> dict[str, Result]:
    random, results = np.random.default_rng(1), {}
    pool.mkdir()
    files = venue.store.root / "next"
    for job in (round_.job for round_ in rounds):
        (folder := files / "images").mkdir(parents=True)
        names = [f"{job.key[:24]}_{index}.png" for index in range(len(job.batch.names))]
        for name, clean in zip(names, job.batch.sorted_names, strict=True):
            noisy = pool / clean.partition("_")[0]
            if not noisy.exists():
                pixels = images.decode(job.batch.folder / clean)
                moved = pixels + random.choice([-EPSILON, EPSILON], pixels.shape)
                images.write_batch([moved.clip(0, 255).astype(np.uint8)], noisy)
            os.link(next(noisy.iterdir()), folder / name)
        seconds = len(names) * (0.01 + job.seed % 400 / 100)
        result = Result(Status.OK, "", seconds, job.limits, names, linf=EPSILON, rms=15.8)
        venue.store.save(job.key, result.to_record(), files)
        results[job.key] = result
    return results


def _defend(games: list[plan.Game], venue: Venue[Material]) -> None:
    """A defense errs where the attack's skill and the image's weakness beat its own skill."""
    random, examples = np.random.default_rng(2), venue.dataset.examples
    skill = {player: random.normal() for player in (*venue.attacks, *venue.defenses)}
    weakness = random.normal(size=len(examples))
    truth = np.array([(example.label, example.target) for example in examples])
    shards = {shard: (*truth[shard.indices].T, weakness[shard.indices]) for shard in venue.shards}
    for game in games:
        job, (labels, targets, weak) = game.job, shards[game.shard]
        attack = game.round.job if game.round else None
        force = skill[attack.player] if attack else -3
        lead = force + weak - skill[job.player] + random.logistic(size=len(labels))
        wrong = random.integers(1, 1001, len(labels))
        wrong = np.where(lead > 1.5, targets, wrong) if attack and attack.targets else wrong
        answers = np.empty(len(labels), np.int32)
        answers[job.batch.data_order] = np.where(lead > 0, wrong, labels)
        result = Result(Status.OK, "", len(labels) * (0.01 + job.seed % 400 / 100), job.limits)
        (files := venue.store.root / "next").mkdir()
        venue.store.save(job.key, result.to_record() | {"answers": answers.tolist()}, files)


def measure(folder: Path, *arguments: str) -> list[str]:
    """The command, its time and its peak memory."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "caad", *arguments], cwd=folder, stdout=2)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"caad {arguments[0]} failed.")
    seconds = time.perf_counter() - started
    words = [arguments[0], *["--public"] * ("--public" in arguments)]
    megabytes = usage.ru_maxrss * 1024 / 1e6
    return [f"`caad {' '.join(words)}`", f"{seconds:.1f} s", f"{megabytes:,.0f} MB"]


RUN = "run finals.toml --entries entries --out out --runtime process --device cpu"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--folder", type=Path, help="a new folder in which to keep the contest")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.folder or Path(temporary)).resolve()
        photographs = sorted(need("nips17-200").resolve().glob("images/*.png"))
        write_contest(folder, photographs, given.images, FIELD)
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(fill_store, folder).result()
        commands = RUN, "leaderboard out", "report out", "report out --public"
        rows = [measure(folder, *command.split()) for command in commands]
        print(processor())
        print_table(["command", "time", "peak memory"], rows)
        reading = json.loads((folder / "out/run.json").read_bytes())["settings"]["seconds"]
        print(f"Of `caad run`, reading the entries, the data and the store: {reading:.1f} s")
        for page in ("report.html", "public/report.html"):
            print(f"{page}: {(folder / 'out' / page).stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
