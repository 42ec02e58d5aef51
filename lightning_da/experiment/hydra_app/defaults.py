"""Which of a job's overrides change anything, so that a report can tell a sweep's default setting."""

from collections.abc import Mapping, Sequence

from hydra import compose
from omegaconf import DictConfig, OmegaConf

_ABSENT = object()


def changed_options(cfg: DictConfig, name: str, overrides: Sequence[str], choices: Mapping[str, object]) -> list[str]:
    """The overridden keys that differ from the chosen groups' defaults. A group counts, unless it is a default metric.

    Args:
        cfg: The job's config.
        name: That of the primary config.
    """
    groups = {group.partition("@")[0] for group in choices}
    keys = {override: override.partition("=")[0].lstrip("+~") for override in overrides}
    chosen = [override for override, key in keys.items() if key.partition("@")[0] in groups]
    usual = compose(name, chosen)

    def is_changed(override: str, key: str) -> bool:
        if key == "metric":
            return compose(name, [each for each in chosen if each != override]).metric != usual.metric
        before, now = (
            OmegaConf.select(each, key, default=_ABSENT, throw_on_resolution_failure=False) for each in (usual, cfg)
        )
        return override in chosen or before != now

    return [key for override, key in keys.items() if is_changed(override, key)]
