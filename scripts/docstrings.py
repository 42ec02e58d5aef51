"""A Griffe extension, which prepares the package's docstrings for the API reference."""

import importlib
import re
from typing import Any

import griffe

_ROLE = re.compile(r":(?:attr|class|func|meth):`([^`]+)`")


class Docstrings(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        """Markdown has no Sphinx roles, so they become plain code."""
        if obj.docstring:
            obj.docstring.value = _ROLE.sub(r"`\1`", obj.docstring.value)

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        """A default that is a named constant is shown by its value."""
        for parameter in func.parameters:
            if isinstance(parameter.default, griffe.ExprName) and parameter.default.name.isupper():
                constants = vars(importlib.import_module(func.module.path))
                parameter.default = repr(constants[parameter.default.name])

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        """Models and estimators take their docstrings from a base on import, which their source does not show."""
        if cls.module.path == "lightning_da.training.modules" or "__doc__" in cls.members:
            text = _ROLE.sub(r"`\1`", griffe.dynamic_import(cls.path).__doc__)
            cls.docstring = griffe.Docstring(text, parent=cls, parser="google")
