"""A made-up table with a column of each type, each of which tells a little of the label."""

import numpy as np
import pandas as pd

GOOD, BAD = ["fine", "sound", "clean", "smooth"], ["cracked", "leaking", "worn", "noisy"]
FILLER = ["the", "pump", "was", "seen", "today", "and", "it", "looked", "rather", "quite", "on", "the", "left"]


def remarks(faulty, rng, good=GOOD, bad=BAD):
    return [
        " ".join([*rng.choice(FILLER, rng.integers(4, 9)), *rng.choice(bad if each else good, 2)]) for each in faulty
    ]


def mixed_table(size=200, seed=0, gaps=True):
    rng = np.random.default_rng(seed)
    faulty = rng.random(size) < 0.5

    def mostly():
        return faulty ^ (rng.random(size) < 0.2)

    table = pd.DataFrame(
        {
            "load (kW)": (50 + 8 * faulty + rng.normal(0, 6, size)).round(2),
            "site": np.where(
                mostly(), rng.choice(["North", "Île Sud"], size), rng.choice(["East, upper", "West"], size)
            ),
            "serviced": mostly(),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 800, size), "D"),
            "remark": remarks(mostly(), rng),
            "label": np.where(faulty, "faulty", "sound"),
        }
    )
    for column in ("load (kW)", "site", "seen", "remark") if gaps else ():
        table[column] = table[column].mask(rng.random(size) < 0.1)
    return table
