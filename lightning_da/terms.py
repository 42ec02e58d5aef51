"""The terms that any preset of the network takes, and what is needed to write one."""

from lightning_da.core.distributed import gather_rows, global_sum, mean_over
from lightning_da.methods.terms.adversarial import Adversarial, ConditionalAdversarial, MarginDisparity
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.class_matching import ClassMatch
from lightning_da.methods.terms.matching import JointMatch, Match
from lightning_da.methods.terms.step import Shapes, Side, Step
from lightning_da.methods.terms.subspace import InverseGram
from lightning_da.methods.terms.target import ClassConfusion, Conditional, Entropy, Information, PartialInformation
from lightning_da.methods.terms.transport import JointTransport

__all__ = [
    "Adversarial",
    "ClassConfusion",
    "ClassMatch",
    "Conditional",
    "ConditionalAdversarial",
    "Entropy",
    "Information",
    "InverseGram",
    "JointMatch",
    "JointTransport",
    "MarginDisparity",
    "Match",
    "PartialInformation",
    "Shapes",
    "Side",
    "Step",
    "Term",
    "gather_rows",
    "global_sum",
    "mean_over",
]
