"""Former names, until their last importer has moved."""

from lightning_da.methods.source_free import adapt, next_data, records_of

followed = adapt
__all__ = ["followed", "next_data", "records_of"]
