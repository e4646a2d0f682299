"""A poisoning tournament, from its images to its scores."""

from caad import preflight
from caad.discipline import Discipline, Scored
from caad.lineup import Lineup, baseline_entry
from caad.options import Options
from caad.play import Arena
from caad.poisoning import checks, details
from caad.poisoning.contest import play_contest, programme
from caad.poisoning.material import PoisoningMaterial, gather
from caad.poisoning.standings import standings
from caad.tournament import Tournament
from caad.track import Track
from caad.venue import Note, Venue


def officials(tournament: Tournament) -> Lineup:
    """The model as it is, whose answers show what an update has changed."""
    return baseline_entry("classifier", Track.DEFENSE, tournament)


def play(venue: Venue[PoisoningMaterial], arena: Arena, options: Options, note: Note) -> Scored:
    preflight.check_labels(venue, venue.officials, arena, note)
    contest = play_contest(venue, arena)
    pairs = list(details.pair_rows(contest))
    return Scored(contest, standings(contest), pairs, details.describe(contest))


POISONING = Discipline(
    officials=officials,
    gather=gather,
    programme=programme,
    play=play,
    shorten=checks.shorten,
    partners=checks.partners,
    try_out=checks.try_out,
)
