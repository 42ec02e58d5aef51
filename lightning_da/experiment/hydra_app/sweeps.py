"""What a sweep set out to run, from Hydra's multirun.yaml."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from yaml import YAMLError

SWEEP_FILES = ("multirun.yaml", "optimization_results.yaml")
"""What Hydra's own sweeper, and Optuna's, leave in a sweep's folder."""


class Plan(NamedTuple):
    """The last grid sweep that was started in a folder. Of other sweeps nothing can be told."""

    size: int = 0
    overwrites: bool = False


def read_plan(sweep_file: Path) -> Plan:
    try:
        sweep: Any = OmegaConf.to_container(OmegaConf.load(sweep_file))
        hydra = sweep["hydra"]
        if "BasicSweeper" not in hydra["sweeper"]["_target_"] or hydra["sweep"]["subdir"] != "${hydra.job.num}":
            return Plan()
        lines = [f"{key}={value}" for key, value in (hydra["sweeper"]["params"] or {}).items()]
        overrides = OverridesParser.create().parse_overrides(lines + hydra["overrides"]["task"])
        sizes = {
            override.get_key_element(): len(list(override.sweep_iterator())) if override.is_sweep_override() else 1
            for override in overrides
        }
    except (HydraException, YAMLError, KeyError, TypeError, OSError):
        return Plan()
    return Plan(math.prod(sizes.values()), overwrites=sweep.get("overwrite") is True)
