"""The errors a user can act on, and the argument checks that raise them."""

import difflib
import inspect
import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """Something the user supplied is wrong. The message names the cause and the fix."""


class NoRowsError(InputError):
    """A table is empty, as a log is after its rotation."""


class DivergenceError(InputError):
    """Training blew up under the given settings."""


def suggestion(value: object, options: Iterable[object]) -> str:
    """A sentence offering the option closest to ``value``, or nothing if none is close."""
    close = difflib.get_close_matches(str(value), [str(option) for option in options], n=1)
    return f" Did you mean {close[0]}?" if close else ""


def check_choice(name: str, value: object, options: Iterable[object]) -> None:
    options = list(options)
    if value not in options:
        listed = ", ".join(map(str, options))
        raise InputError(f"{name} must be one of {listed}; got {value!r}.{suggestion(value, options)}")


def check_integer(name: str, value: object, at_least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < at_least:
        raise InputError(f"{name} must be a whole number of at least {at_least}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false; got {value!r}.")


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> None:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if (
            math.isfinite(number)
            and (above is None or number > above)
            and (at_least is None or number >= at_least)
            and (below is None or number < below)
            and (at_most is None or number <= at_most)
        ):
            return
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    wanted = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)
    raise InputError(f"{name} must be a finite number{', ' + wanted if wanted else ''}; got {value!r}.")


def check_options(prefix: str, target: Callable[..., object], names: Iterable[str]) -> None:
    """Refuse the ``names`` that ``target`` takes no argument for."""
    known = inspect.signature(target).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        return
    for name in names:
        if name not in known:
            options = difflib.get_close_matches(name, known, n=1) or known
            raise InputError(f"There is no option {prefix}.{name}. Try {', '.join(options) or 'leaving it out'}.")


def cell(path: object, row: int, column: str | int) -> str:
    return f'{path}, row {row}, column "{column}"' if isinstance(column, str) else f"{path}, row {row}, column {column}"
