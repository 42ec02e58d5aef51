"""Naturally shifted files. Their folder's index.json gives each set a ``group`` and its ``pairs`` of files."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from suite.tasks import FilePair

HELD_OUT_SETS = ("hotel_bookings", "flight_delays", "nhanes_diabetes")
"""Set aside before auto's learners, the estimate and the verdict were designed."""

RIGHT_SHIFT = {
    "heart_hospitals": ("population", "other patients, with another prevalence, given the same tests"),
    "penguins": ("measurement", "the same species, whose sizes all get an offset from sex; no instrument moved"),
    "mushroom_habitat": ("population", "other species, described in the same terms"),
    "adult_sex": ("population", "other people, with other jobs and incomes, in one census"),
    "bank_marketing": ("population", "other clients, in another economy"),
    "hotel_bookings": ("population", "other guests, in the same kind of record"),
    "electricity": ("population", "prices and demand really changed"),
    "nhanes_diabetes": ("population", "other people, in one survey"),
    "flight_delays": ("population", "other flights, in one register"),
    "weather_aus": ("population", "another climate, read by one weather service"),
    "dsads_subjects": ("measurement", "the same activities, with the sensors on another body"),
    "cwru_loads": ("measurement", "the same faults, recorded under another load"),
    "landmine": ("measurement", "mines and clutter, seen through other ground"),
    "scrna_protocols": ("measurement", "the same mixtures, sequenced by another protocol"),
    "amazon_reviews": ("population", "reviews of other products"),
    "youtube_spam": ("population", "comments under other videos"),
}
"""Each set's ``data.shift``, and why, by its description. It is ``measurement`` where the classes are the same things
in both domains, and something that has nothing to do with the class has moved their readings."""


def sets(group: str, held_out: bool = False) -> dict[str, Callable[[], list[FilePair]]]:
    folder = Path(os.environ["LIGHTNING_DA_DATA"]) / "shifts"
    return {
        name: partial(_pairs, folder, entry["pairs"], RIGHT_SHIFT[name][0])
        for name, entry in json.loads((folder / "index.json").read_text()).items()
        if entry["group"] == group and (name in HELD_OUT_SETS) == held_out
    }


def _pairs(folder: Path, pairs: list[list[str]], shift: str) -> list[FilePair]:
    return [FilePair(folder / source, folder / target, shift) for source, target in pairs]
