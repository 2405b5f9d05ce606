"""The rivals, as methods that a study can enter."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import pandas as pd

from cage_torch.errors import InputError
from cage_torch.learners.experiment import Context, Experiment
from cage_torch.learners.learner import Contender, Entry, Learner
from cage_torch.naming import option

if TYPE_CHECKING:
    from cage_torch.learners.rivals.graded import Scorer
    from cage_torch.learners.rivals.learner import HostSet
    from cage_torch.outcomes.family import GradedFamily


class HostExperiment(Experiment):
    saves_model = False
    takes_any_outcome = True

    @abstractmethod
    def train(self, context: Context, training: HostSet) -> Any:
        """For classes: something fitted, with `predict_proba`."""

    @abstractmethod
    def train_scorer(self, context: Context, family: GradedFamily, training: HostSet) -> Scorer:
        """For survival or a measurement."""

    def contenders(self, context: Context) -> list[Contender]:
        from cage_torch.learners.rivals.graded import ScoringLearner
        from cage_torch.learners.rivals.learner import HostLearner
        from cage_torch.outcomes.family import GradedFamily

        family = context.training.outcome.family()
        learner: Learner = HostLearner(partial(self.train, context))
        if isinstance(family, GradedFamily):
            learner = ScoringLearner(partial(self.train_scorer, context, family), family)
        return [Contender(Entry(self.name, self.title), learner, on_host=True)]


@dataclass
class ElasticNetExperiment(HostExperiment):
    name = "elastic_net"
    title = "Elastic net"
    description = "glmnet's elastic net (alpha 0.5, with the penalty of least five-fold cross-validated deviance)"

    def contenders(self, context: Context) -> list[Contender]:
        if find_spec("glmnet") is None:
            raise InputError("The elastic net needs glmstar, which must be compiled here. Run: pip install glmstar")
        return super().contenders(context)

    def train(self, context: Context, training: HostSet) -> Any:
        from cage_torch.learners.rivals.elastic_net import ElasticNet

        return ElasticNet(training.seed, unpenalised=training.covariates).fit(training.X, training.y, training.folds)

    def train_scorer(self, context: Context, family: GradedFamily, training: HostSet) -> Scorer:
        from cage_torch.learners.rivals.graded_net import fit_net

        return fit_net(training, family)


@dataclass
class RandomForestExperiment(HostExperiment):
    name = "random_forest"
    title = "Random forest"
    description = "scikit-learn's random forest (500 trees, tuned and calibrated by five-fold cross-validation)"

    def train(self, context: Context, training: HostSet) -> Any:
        import torch

        from cage_torch.learners.rivals.random_forest import RandomForest

        return RandomForest(training.seed, torch.get_num_threads()).fit(training.X, training.y, training.folds)

    def contenders(self, context: Context) -> list[Contender]:
        if context.training.targets.dtype.names:
            raise InputError(
                f"scikit-learn has no random forest for survival. Use {option('compare', ['elastic_net'])} or, in "
                "Python, give `compare` scikit-survival's RandomSurvivalForest."
            )
        return super().contenders(context)

    def train_scorer(self, context: Context, family: GradedFamily, training: HostSet) -> Scorer:
        import torch

        from cage_torch.learners.rivals.random_forest import regression_forest

        return regression_forest(training, torch.get_num_threads())


class EstimatorExperiment(HostExperiment):
    """A scikit-learn estimator under a name of the user's choosing."""

    def __init__(self, name: str, estimator: Any) -> None:
        vars(self).update(name=name, title=name, description=f"{name} ({type(estimator).__name__})")
        self.estimator = estimator

    def train(self, context: Context, training: HostSet) -> Any:
        from cage_torch.learners.rivals.scikit_learn import UsersClassifier

        return UsersClassifier(self.name, self.estimator, _columns(context)).fit(training)

    def train_scorer(self, context: Context, family: GradedFamily, training: HostSet) -> Scorer:
        from cage_torch.learners.rivals.graded import cross_fitted
        from cage_torch.learners.rivals.scikit_learn import UsersScorer

        columns = _columns(context)
        return cross_fitted(lambda part: UsersScorer(self.name, self.estimator, columns).fit(part).score, training)


def _columns(context: Context) -> pd.Index:
    return context.genes.append(pd.Index(context.covariate_columns, dtype=object))
