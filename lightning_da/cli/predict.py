"""Predict new rows or images with a trained model, or export it.

  python -m lightning_da.predict checkpoint=model.ckpt input=new.csv output=predictions.csv
  python -m lightning_da.predict checkpoint=model.ckpt onnx=model.onnx

  checkpoint=PATH     a model.ckpt, or a run's folder that holds just one
  input=PATH          a table or array file, an image, or a folder, list or archive of images
  output=PATH         the CSV file to write; by default predictions.csv
  probabilities=true  add a column for each class
  features=PATH       also write the adapted features, as .csv, .npy or .npz
  level=SHARE         for values, the share that the intervals are to hold, such as 0.8
  onnx=PATH           export the model with its preprocessing
  domain=NAME         whose statistics to use: target, a source's name, or source for the first;
                      by default each row's own if the input has the run's data.domain column, or else the target's
  device=NAME         cpu (the default) or cuda
  encoder=NAME        for a model with an encoder of your own: my_module.MyEncoder, or a YAML file with its _target_

The input is read as the training files were. To change that, set id, variable, header, sheet,
encoding, decimal, date_order, image_root or samples_in, as for data=files.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lightning_da.cli.exits import run_command
from lightning_da.cli.options import parse_options
from lightning_da.core.errors import InputError

_FLAGS = ("probabilities", "header")
_OPTIONS = (
    *("checkpoint", "input", "output", "features", "onnx", "domain", "device", "level", "encoder", *_FLAGS),
    *("id", "variable", "sheet", "encoding", "decimal", "date_order", "image_root", "samples_in"),
)


def _parse(arguments: Sequence[str]) -> dict[str, Any]:
    options = parse_options(arguments, _OPTIONS, _FLAGS)
    if "level" in options:
        with suppress(ValueError):  # text is refused with the range of levels
            options["level"] = float(options["level"])
    if "checkpoint" not in options:
        raise InputError("Name the model: checkpoint=model.ckpt. Add --help to list the options.")
    if "input" not in options and ("onnx" not in options or {"output", "features"} & set(options)):
        raise InputError("Name the rows to classify with input=PATH, or export the model with onnx=model.onnx.")
    return options


def _run(arguments: Sequence[str]) -> None:
    options = _parse(arguments)

    from lightning_da.storage.predicting import PredictionJob, destination, find_checkpoint  # the first import of torch

    if "encoder" in options:
        from lightning_da.experiment.hydra_app.building import named_encoder

        options["encoder"] = named_encoder(options["encoder"])
    onnx = destination("onnx", options.pop("onnx", None), (".onnx",), [])
    if "input" in options:
        output = options.setdefault("output", "predictions.csv")
        (job := PredictionJob(**options)).run(keep=False)
        print(f"Wrote {job.count} prediction{'s' * (job.count != 1)} to {output}")
        if "features" in options:
            print(f"Wrote the adapted features to {options['features']}")
    if onnx is not None:
        from lightning_da.storage.loading import load_method
        from lightning_da.storage.onnx import export_onnx

        model = load_method(find_checkpoint(options["checkpoint"]), encoder=options.get("encoder"))
        export_onnx(
            model.at_level(options["level"]) if "level" in options else model,
            onnx,
            domain=options.get("domain", "target"),
        )
        print(f"Wrote the model to {onnx}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"-h", "--help"} & set(arguments):
        print(__doc__)
        return 0
    return run_command(lambda: _run(arguments))
