"""Terms as plain data for a checkpoint, and back."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from torch import Tensor

from lightning_da.core.errors import InputError
from lightning_da.methods.terms.adversarial import Adversarial, ConditionalAdversarial, MarginDisparity
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.class_matching import ClassMatch
from lightning_da.methods.terms.matching import JointMatch, Match
from lightning_da.methods.terms.step import Step
from lightning_da.methods.terms.subspace import InverseGram
from lightning_da.methods.terms.target import ClassConfusion, Conditional, Entropy, Information, PartialInformation
from lightning_da.methods.terms.transport import JointTransport

TermLike: TypeAlias = Term | Mapping[str, Any]
TermsLike: TypeAlias = Term | Sequence[TermLike] | Mapping[str, TermLike | None]

BUILT_IN: dict[str, type[Term]] = {
    kind.__name__: kind
    for kind in (
        *(Adversarial, ConditionalAdversarial, MarginDisparity),
        *(ClassMatch, InverseGram, JointMatch, JointTransport, Match),
        *(ClassConfusion, Conditional, Entropy, Information, PartialInformation),
    )
}


class _NotSaved(Term):
    """Stands for a user's own term in a loaded model. Prediction does not need it."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def forward(self, step: Step) -> Tensor:
        raise InputError(
            f"The term {self.kind} is not in the checkpoint. "
            "To train further, pass it: load_from_checkpoint(path, terms=...)."
        )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        """Its saved parameters are passed over."""


def describe(term: Term) -> dict[str, Any]:
    if isinstance(term, _NotSaved):
        return {"name": term.kind, "settings": None}
    name = type(term).__name__
    return {"name": name, "settings": term.settings() if BUILT_IN.get(name) is type(term) else None}


def as_terms(given: TermsLike | None) -> list[tuple[str | None, Term]]:
    """Each term with the name that it was given under, if any. ``None`` under a name switches that term off."""
    if isinstance(given, Mapping):
        return [(str(name), _as_term(term)) for name, term in given.items() if term is not None]
    terms = [] if given is None else given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [(None, _as_term(term)) for term in terms]


def _as_term(given: Any) -> Term:
    if isinstance(given, Mapping) and set(given) == {"name", "settings"}:
        return _NotSaved(given["name"]) if given["settings"] is None else BUILT_IN[given["name"]](**given["settings"])
    if not isinstance(given, Term):
        raise InputError(
            f"Each of terms must be an instance of lightning_da.terms.Term, such as Entropy(), or in a config a node "
            f"with its _target_; got {given!r}."
        )
    return given
