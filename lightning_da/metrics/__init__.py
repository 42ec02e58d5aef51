"""Discrepancies between two sets of features: ``metric(source, target)`` gives a scalar tensor."""

import lazy_loader

# A module named after its function has a leading underscore, or importing it would shadow the function.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
