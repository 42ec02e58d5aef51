"""Undoing a shift of the instrument, which gives each column an offset and a gain of its own."""

from lightning_da.core.schema import MEASUREMENT, POPULATION, UNKNOWN
from lightning_da.methods.auto import instrument
from lightning_da.methods.auto.adapters.moments import best_match, matched
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import evenly

ALIGNMENT = "alignment"
MOST_LEFT = 0.65
"""The share of the shift that may be left after alignment."""
_MATTERS = 0.05
"""The share of predictions that must hang on ``data.shift`` for a warning."""
_BY_AN_INSTRUMENT = "an instrument seems to have moved"
_BY_A_POPULATION = "the rows have moved as a population does, which no correction of the columns undoes"


def match_moments(problem: Problem, current: Candidate) -> Candidate | None:
    """For classes, match the columns' means and deviations, if that removes much of the shift.

    What is left is measured by how well a row's neighbours tell its domain. Tight clusters keep the domains apart
    even when they are aligned, so there the distance to the nearest source row counts too.
    """
    rows, decided = current.rows, current.decisions.get(ALIGNMENT)
    if not rows.shift.found or not (features := instrument.measured(rows)).any():
        return None
    if problem.shift == POPULATION:
        return _as_told(current, POPULATION)
    if problem.shift == UNKNOWN and not decided and (decided is False or instrument.is_population_shift(rows)):
        current = current.offering(*matched(rows, features, deviations=True))
        if decided is False:
            return current
        return current.noting(
            "The columns are not aligned, as their means have moved as a population's do."
        ).left_alone(_BY_A_POPULATION)
    match, distance = best_match(rows, features, current.validation.probabilities)
    aligned = current.moved(*match).replace(is_aligned=True)
    if problem.shift == MEASUREMENT:
        return _as_told(aligned, MEASUREMENT)
    separation = aligned.rows.shift.separation / (rows.shift.separation or 1)
    finding = (
        "Matching the columns' moments leaves {distance:.0%} of the distance to the source, and {separation:.0%} of "
        "the separation between the domains. "
    )
    figures = {"distance": distance, "separation": separation}
    if decided or separation < MOST_LEFT or (rows.classes_are_clusters and distance < MOST_LEFT):
        aligned = aligned.noting(finding + "It is done.", ALIGNMENT, **figures)
        return aligned.because(_BY_AN_INSTRUMENT).offering(*match.inverse())
    current = current.noting(finding + "That is too much, so it is not done.", **figures)
    return current.left_alone("no correction of the columns accounts for the shift").offering(*match)


def centre(problem: Problem, current: Candidate) -> Candidate | None:
    """For values, give the columns the source's means, if they have moved as only an instrument moves them."""
    rows = current.rows
    if not (rows.shift.found or problem.shift == MEASUREMENT) or not (features := instrument.measured(rows)).any():
        return None
    if problem.shift == POPULATION:
        return _as_told(current, POPULATION)
    match = matched(rows, features, deviations=False)
    centred = current.moved(*match).replace(is_aligned=True)
    if problem.shift == MEASUREMENT:
        return _as_told(centred, MEASUREMENT)
    length = instrument.displacement(rows, features)
    finding = "By the source's covariance, the mean moved {length:.1f} times as far as a row lies from it. "
    if length > instrument.CERTAIN:
        centred = centred.noting(
            finding + "An instrument does that, so the target is centred.", ALIGNMENT, length=length
        )
        return centred.because(_BY_AN_INSTRUMENT).offering(*match.inverse())
    current = current.noting(finding + "A population may do that, so it is not centred.", length=length)
    return current.left_alone(_BY_A_POPULATION).offering(*match)


def _as_told(current: Candidate, shift: str) -> Candidate:
    if shift == POPULATION:
        return current.noting("The columns are not aligned, as data.shift=population.").left_alone(
            "data.shift=population"
        )
    return current.noting("The columns are aligned, as data.shift=measurement.", ALIGNMENT).because(
        "data.shift=measurement"
    )


def warn_of_the_other_reading(problem: Problem, current: Candidate) -> Candidate | None:
    """Without answers nothing can weigh the reading that was not chosen. Warn if many predictions hang on it."""
    rows, stages = current.rows, current.stages
    if problem.data.answers or stages.corrections or len(stages.other) == 0:
        return None
    current = current.with_stages(other=stages.other.new_zeros(0))
    if current.self_training is not None and not rows.is_table:  # then the clusters decide
        return current
    now, then = stages.readings(evenly(rows.target, 1000), problem.width)
    if rows.has_classes:
        changed = now.argmax(1) != then.argmax(1)
    else:
        changed = (now - then).abs() > 2 * (current.validation.held_out - rows.labels).square().mean().sqrt()
    if (share := changed.float().mean().item()) < _MATTERS:
        return current
    size = len(problem.data.target)
    taken, opposite = (MEASUREMENT, POPULATION) if current.is_aligned else (POPULATION, MEASUREMENT)
    warning = (
        f"Unlabelled rows cannot tell whether the instrument moved or the population did. This run assumes "
        f"data.shift={taken}. With data.shift={opposite}, about {round(share * size):,} of the {size:,} "
        "predictions would change. Set the one that you know to be true, or answer the rows to label."
    )
    return current.replace(warnings=(*current.warnings, warning))
