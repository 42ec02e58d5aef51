"""A result as a notebook shows it. It has no style sheet, which would reach the notebook's other cells."""

from lightning_da.evaluation import wording
from lightning_da.evaluation.result import Result
from lightning_da.reporting.rendering import render


def as_html(result: Result) -> str:
    return render(
        "notebook.html.jinja",
        result=result,
        title=wording.title(result),
        scores=wording.score_rows([result]),
        estimate=wording.estimate_words(result),
        estimate_name=wording.estimate_name(result),
        next_step=wording.NEXT_IN_PYTHON,
    )
