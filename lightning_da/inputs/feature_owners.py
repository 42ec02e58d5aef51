"""Which of the user's columns each of a model's features comes from."""

from typing import TYPE_CHECKING, Any, NamedTuple

from lightning_da.inputs.encoding.encoders import Numbers

if TYPE_CHECKING:
    from lightning_da.inputs.pipeline import Pipeline

_UNSCALED = Numbers(0.0, 1.0, False)


class Owner(NamedTuple):
    column: str
    number: Numbers | None = None
    """How it was scaled, if the feature is the column's number."""
    advances: bool = False
    """Whether later rows have other values by nature, as of a date."""

    def as_given(self, feature: Any) -> Any:
        number = self.number or _UNSCALED
        return feature * number.scale + number.centre

    def as_feature(self, given: Any) -> Any:
        number = self.number or _UNSCALED
        return (given - number.centre) / number.scale


def feature_owners(pipeline: "Pipeline") -> list[Owner]:
    """One for each feature. All the texts own their common block together."""
    encoding, schema = pipeline.encoding, pipeline.schema
    if encoding is None:
        return [Owner(name, _UNSCALED) for name in schema.columns or map(str, range(1, schema.n_features + 1))]
    owners = []
    for name, span in encoding.spans().items():
        encoder, is_date = encoding.encoders[name], encoding.readings[name].kind == "date"
        numbers = [encoder if isinstance(encoder, Numbers) and i == 0 else None for i in range(span.stop - span.start)]
        owners += [Owner(name, number, is_date) for number in numbers]
    texts = " and ".join(name for name, reading in encoding.readings.items() if reading.kind == "text")
    return owners + [Owner(texts)] * encoding.text_width
