"""The HTML templates, which escape all that they are given."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lightning_da.evaluation import wording

_TEMPLATES = Environment(
    loader=PackageLoader("lightning_da.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()
_TEMPLATES.filters["figure"] = wording.figure


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)
