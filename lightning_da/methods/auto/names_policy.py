"""The policy for a list of names and no source. The source's rows are then the names' embeddings."""

from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.names import refined
from lightning_da.methods.auto.base_policy import ANSWERS, CLASS_NAMES, SELF_TRAINING, BasePolicy
from lightning_da.methods.auto.learners.nearest_name import NearestName


class NamesPolicy(BasePolicy):
    def run(self) -> None:
        problem = self.problem
        self.classifier = NearestName()
        self.classifier.learn(problem.source, problem.labels, problem.seed)
        self.reasons.append("There is no source, so each row starts with the class whose name is nearest.")
        if not problem.adapts or len(problem.target) < limits.FEWEST_TEXTS:
            self.reasons.append("The target's rows are few, or adaptation is switched off (model.adapt).")
            if problem.answered is not None:
                self._keep(self._corrected())
            return
        votes = refined(problem.target, self.classifier.names, problem.answered)
        rows = self.labelled_rows.sphere.fit(problem.target, problem.target, problem.seed)(problem.target)
        self.labelled_rows.fill(rows[:0], problem.labels[:0], rows, votes, problem.seed)
        self.used |= {SELF_TRAINING, CLASS_NAMES, *[ANSWERS] * (problem.answered is not None)}
        self.reasons.append("The classes' means in the target are then estimated, and vote beside the names.")
