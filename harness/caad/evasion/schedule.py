"""An evasion tournament, from its images to its scores."""

from functools import partial
from pathlib import Path

from caad import preflight
from caad.batch import Material, prepare_shards
from caad.data.dataset import load_dataset
from caad.discipline import Discipline, Scored
from caad.evasion import checks, plan
from caad.evasion.classifications import MOST_ROWS_UNASKED, write_classifications
from caad.evasion.contest import EvasionContest
from caad.evasion.examples import choose_examples
from caad.evasion.ranking import pair_rows
from caad.evasion.standings import standings
from caad.job import Job, Result
from caad.options import Options
from caad.output.tables import CLASSIFICATIONS
from caad.play import Arena
from caad.programme import Programme
from caad.store import Store
from caad.tournament import Tournament
from caad.venue import Note, Venue


def gather(tournament: Tournament, scratch: Path, store: Store, note: Note) -> Material:
    dataset = load_dataset(tournament, scratch, note)
    return Material(dataset, prepare_shards(dataset, tournament.rules.size, store, note))


def programme(venue: Venue[Material]) -> Programme:
    rounds: dict[Job, plan.Round] = {round_.job: round_ for round_ in _rounds(venue)}

    def sequel(job: Job, result: Result | None) -> list[Job]:
        round_, defenses = rounds[job], venue.defenses
        if result is None:
            games = plan.plan_clean_games(defenses, [round_.shard], venue.terms)
        else:
            games = plan.plan_games(defenses, [round_], {job.key: result}, venue.store)
        return [game.job for game in games]

    clean = plan.plan_clean_games(venue.defenses, venue.shards, venue.terms)
    return Programme("Attacks and defenses", list(rounds), [game.job for game in clean], sequel)


def _rounds(venue: Venue[Material]) -> list[plan.Round]:
    return plan.plan_rounds(venue.attacks, venue.shards, venue.rules.epsilon, venue.terms)


def play(venue: Venue[Material], arena: Arena, options: Options, note: Note) -> Scored:
    rules, rounds = venue.rules, _rounds(venue)
    preflight.check_labels(venue, venue.defenses, arena, note)
    arena.perform(programme(venue))
    games = plan.plan_clean_games(venue.defenses, venue.shards, venue.terms)
    games += plan.plan_games(venue.defenses, rounds, arena.results, venue.store)

    contest = EvasionContest(
        **venue.field, results=arena.results, epsilons=rules.epsilon, rounds=rounds, games=games
    )
    answers = contest.answers.adversarial.size
    listed = options.all_classifications or answers <= MOST_ROWS_UNASKED
    if not listed:
        note(
            f"{CLASSIFICATIONS} is not written, since it would have {answers:,} rows. To get "
            "it, run again with --all-classifications; the stored jobs are reused."
        )
    listing = partial(write_classifications, contest) if listed else None
    pairs = list(pair_rows(contest))
    return Scored(contest, standings(contest), pairs, choose_examples(contest), listing)


EVASION = Discipline(
    officials=lambda tournament: [],
    gather=gather,
    programme=programme,
    play=play,
    shorten=checks.shorten,
    partners=checks.partners,
    try_out=checks.try_out,
)
