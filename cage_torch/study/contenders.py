"""Who takes part in a study: the experiment's own models, any rivals, and the baselines that see no gene."""

from collections.abc import Sequence
from dataclasses import replace

from cage_torch.errors import InputError, some
from cage_torch.learners.baselines import BATCH_ONLY, COVARIATES_ONLY, NO_GENES, TECHNICAL_ONLY, NullModel
from cage_torch.learners.experiment import Context, Experiment
from cage_torch.learners.guided.learner import Guided
from cage_torch.learners.learner import Contender, Role
from cage_torch.naming import option
from cage_torch.study.dataset import Dataset
from cage_torch.study.plan import Plan
from cage_torch.study.technical import Technical


def require_suitable(experiment: Experiment, rivals: Sequence[Experiment], dataset: Dataset, plan: Plan) -> None:
    names, recommended = dataset.outcome.stratum_names, option("experiment", dataset.outcome.experiment)
    for each in (experiment, *rivals):
        if not each.takes_any_outcome and not isinstance(dataset.outcome, each.outcome_type):
            raise InputError(
                f"The rival {each.name} predicts another kind of outcome than {dataset.outcome.subject}. Use "
                f"{option('compare', ['elastic_net'])}."
            )
        if each.two_classes_only and len(names) > 2:
            who = "This experiment" if each is experiment else f"The rival {each.name}"
            raise InputError(
                f"{who} compares two classes, but '{dataset.outcome.label}' has {len(names)}: {some(names)}. Choose "
                f"two with {option('data.classes', ['A', 'B'])}, set one against the rest with "
                f"{option('data.positive')}, or use {recommended}."
            )
    if dataset.covariates is not None and not experiment.takes_covariates:
        raise InputError(
            f"This experiment does not use covariates. Drop {option('data.covariates')}, or use {recommended}."
        )
    if plan.shards > 1 and not experiment.can_be_sharded:
        raise InputError(f"{option('experiment', experiment.name)} is one sequence of steps, so it cannot be sharded.")


def reference_contender(dataset: Dataset) -> Contender | None:
    """The covariates and any tied batch, with no genes. What the genes add is measured from it."""
    if dataset.model_covariates is None:
        return None
    entry = BATCH_ONLY if dataset.covariates is None else COVARIATES_ONLY
    if dataset.covariates is not None and dataset.corrects_batches:
        entry = replace(entry, title="Covariates and batch only")
    return Contender(entry, Guided(1, 2, use_genes=False))


def assemble(
    experiment: Experiment,
    rivals: Sequence[Experiment],
    context: Context,
    reference: Contender | None,
    technical: Technical | None,
) -> list[Contender]:
    """The main one comes first."""
    contenders = [replace(each, uses_covariates=experiment.takes_covariates) for each in experiment.contenders(context)]
    for rival in rivals:
        main = rival.contenders(context)[0]
        entry = replace(main.entry, role=Role.RIVAL)
        contenders.append(replace(main, entry=entry, variant=None, uses_covariates=rival.takes_covariates))
    if reference is not None:
        contenders.append(reference)
    if technical is not None:
        features = technical.features.to_numpy()
        contenders.append(Contender(TECHNICAL_ONLY, Guided(1, 1, use_genes=False), own_features=features))
    contenders.append(Contender(NO_GENES, NullModel(experiment.null_details)))

    names = [entry.name for each in contenders for entry in (each.entry, each.variant) if entry is not None]
    for each in contenders:
        if each.entry.role == Role.RIVAL and names.count(each.entry.name) > 1:
            raise InputError(f"The study already has a model named '{each.entry.name}', so no rival can be so named.")
    return contenders
