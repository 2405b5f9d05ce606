"""The methods, by name. Each can be a study's experiment, or a rival in another's."""

from cage_torch.learners.averaging.experiment import AveragingExperiment
from cage_torch.learners.cage.experiment import CageExperiment
from cage_torch.learners.experiment import Experiment
from cage_torch.learners.guided.experiment import ClassifyExperiment, RegressionExperiment, SurvivalExperiment
from cage_torch.learners.matryoshka.experiment import MatryoshkaExperiment
from cage_torch.learners.panel.experiment import PanelExperiment
from cage_torch.learners.rivals.experiment import ElasticNetExperiment, RandomForestExperiment

EXPERIMENTS: dict[str, type[Experiment]] = {
    experiment.name: experiment
    for experiment in (
        AveragingExperiment,
        CageExperiment,
        ClassifyExperiment,
        SurvivalExperiment,
        RegressionExperiment,
        MatryoshkaExperiment,
        PanelExperiment,
        ElasticNetExperiment,
        RandomForestExperiment,
    )
}
