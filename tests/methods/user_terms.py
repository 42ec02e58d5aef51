"""A term as a user would write it in a file of their own, with no thought of DDP."""

from torch import nn

from lightning_da.terms import Term


class Rebuild(Term):
    """The target's features must be recoverable from its predictions, and spread as the source's are."""

    def build(self, shapes):
        self.decoder = nn.Linear(shapes.outputs, shapes.features)

    def forward(self, step):
        source, target = step.source.features, step.target.features
        error = (self.decoder(step.target.outputs) - target).square().mean()
        return error + (source.var(0, correction=0) - target.var(0, correction=0)).square().sum()
