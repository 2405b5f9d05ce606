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
from cage_torch.learners.learner import Contender, Entry

if TYPE_CHECKING:
    from cage_torch.learners.rivals.learner import HostSet


class HostExperiment(Experiment):
    saves_model = False

    @abstractmethod
    def train(self, context: Context, training: HostSet) -> Any:
        """Something fitted, with `predict_proba`."""

    def contenders(self, context: Context) -> list[Contender]:
        from cage_torch.learners.rivals.learner import HostLearner

        return [Contender(Entry(self.name, self.title), HostLearner(partial(self.train, context)), sets_at_once=1)]


@dataclass
class ElasticNetExperiment(HostExperiment):
    name = "elastic_net"
    title = "Elastic net"
    description = "glmnet's elastic net (alpha 0.5, with the penalty of least five-fold cross-validated deviance)"

    def train(self, context: Context, training: HostSet) -> Any:
        from cage_torch.learners.rivals.elastic_net import ElasticNet

        if find_spec("glmnet") is None:
            raise InputError("The elastic net needs glmstar, which must be compiled here. Run: pip install glmstar")
        return ElasticNet(training.seed, unpenalised=training.covariates).fit(training.X, training.y, training.folds)


@dataclass
class RandomForestExperiment(HostExperiment):
    name = "random_forest"
    title = "Random forest"
    description = "scikit-learn's random forest (500 trees, tuned and calibrated by five-fold cross-validation)"

    def train(self, context: Context, training: HostSet) -> Any:
        import torch

        from cage_torch.learners.rivals.random_forest import RandomForest

        return RandomForest(training.seed, torch.get_num_threads()).fit(training.X, training.y, training.folds)


class EstimatorExperiment(HostExperiment):
    """A scikit-learn classifier under a name of the user's choosing."""

    def __init__(self, name: str, estimator: Any) -> None:
        vars(self).update(name=name, title=name, description=f"{name} ({type(estimator).__name__})")
        self.estimator = estimator

    def train(self, context: Context, training: HostSet) -> Any:
        from cage_torch.learners.rivals.scikit_learn import UsersClassifier

        columns = context.genes.append(pd.Index(context.covariate_columns, dtype=object))
        return UsersClassifier(self.name, self.estimator, columns).fit(training)
