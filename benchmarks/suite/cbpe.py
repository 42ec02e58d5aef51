"""Runs NannyML's CBPE on each .npz file in a folder, and writes its estimate beside it. It needs only nannyml."""

import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"


def estimate(saved: np.lib.npyio.NpzFile) -> dict[str, float]:
    """The accuracy on the whole target as one chunk, with the source as the reference."""
    import nannyml

    width = saved["source"].shape[1]
    names = [f"p{number}" for number in range(width)]
    source, target = (
        pd.DataFrame(saved[side], columns=names).assign(predicted=saved[side].argmax(1))
        for side in ("source", "target")
    )
    estimator = nannyml.CBPE(
        metrics=["accuracy"],
        y_pred="predicted",
        y_pred_proba="p1" if width == 2 else dict(enumerate(names)),
        y_true="label",
        problem_type="classification_binary" if width == 2 else "classification_multiclass",
        chunk_number=1,
    )
    found = estimator.fit(source.assign(label=saved["labels"])).estimate(target).filter(period="analysis").to_df()
    return {name: float(found["accuracy", name].iloc[0]) for name in ("value", "sampling_error")}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in sorted(Path(sys.argv[1]).glob("*.npz")):
        if not (answer := path.with_suffix(".cbpe")).exists():
            with np.load(path) as arrays:
                answer.write_text(json.dumps(estimate(arrays)))
