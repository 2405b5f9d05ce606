"""Many training sets' predictors as one, whose tensors have a first axis for the sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.grouping import alike, padded
from cage_torch.learners.learner import Predictor
from cage_torch.learners.training import Table

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Stackable:
    """A predictor that is made of tensors, and whose methods take a stack of its like as well.

    For a stack, the samples and their covariates have the sets' axis too, and so has the result.
    """

    ragged: ClassVar[tuple[str, ...]] = ()  # fields whose last axis may be filled up with zeros

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        raise NotImplementedError

    def bytes_each(self, table: Table, samples: int) -> int:
        """The working memory of predicting so many samples."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Constant(Stackable):
    prediction: Tensor  # [columns]

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        return self.prediction.unsqueeze(-2).expand(*samples.shape, -1)

    def bytes_each(self, table: Table, samples: int) -> int:
        return 8 * samples * self.prediction.numel()


@dataclass(frozen=True, eq=False)
class Beside(Stackable):
    """A model and then its variants, as [1 + variants, samples, columns]."""

    main: Stackable
    variants: Stackable

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        main, variants = (each.predict(table, samples, covariates) for each in (self.main, self.variants))
        return torch.cat([main.unsqueeze(-3), variants], -3)

    def bytes_each(self, table: Table, samples: int) -> int:
        return self.main.bytes_each(table, samples) + self.variants.bytes_each(table, samples)


def predict_all(
    predictors: Sequence[Predictor],
    table: Table,
    samples: Sequence[np.ndarray],
    covariates: Sequence[np.ndarray] | None,
) -> list[np.ndarray]:
    """Each predictor's predictions for its own samples, on the host."""
    compute, predictions = table.compute, {}

    def work(predictor: Predictor, members: list[int]) -> None:
        columns = compute.tensor(padded([samples[n] for n in members])[0])
        clinical = None if covariates is None else compute.tensor(padded([covariates[n] for n in members])[0])
        if isinstance(predictor, Stackable):
            predicted = predictor.predict(table, columns, clinical)
        else:
            predicted = predictor.predict(table, columns[0], None if clinical is None else clinical[0])[None]
        for number, own in zip(members, predicted.cpu().numpy(), strict=True):
            predictions[number] = own[..., : len(samples[number]), :]

    most = max(map(len, samples))
    in_stacks(work, predictors, compute, lambda predictor: predictor.bytes_each(table, most))
    return [predictions[number] for number in range(len(predictors))]


def in_stacks(
    work: Callable[[Any, list[int]], T],
    predictors: Sequence[Predictor],
    compute: Compute,
    bytes_of: Callable[[Any], int],
) -> list[T]:
    """Call `work` on stacks of predictors that are alike, with their positions. Any other predictor comes alone."""
    results = []
    keys = (_form(each) if isinstance(each, Stackable) else number for number, each in enumerate(predictors))
    for members in alike(keys):
        group = [predictors[number] for number in members]

        def stacked(part: slice, group: list[Predictor] = group, members: list[int] = members) -> T:
            return work(stack(group[part], compute), members[part])

        if isinstance(group[0], Stackable):
            results += compute.in_chunks(stacked, len(group), max(map(bytes_of, group)))
        else:
            results.append(work(group[0], members))
    return results


def _form(value: Any, *, ragged: bool = False) -> Any:
    """What things must share to be stacked."""
    if isinstance(value, Tensor):
        return value.shape[:-1] if ragged else value.shape
    if isinstance(value, dict):
        return tuple((name, _form(each)) for name, each in value.items())
    if is_dataclass(value):
        names, loose = [each.name for each in fields(value)], getattr(value, "ragged", ())
        return type(value), *(_form(getattr(value, name), ragged=name in loose) for name in names)
    return value


def stack(values: Sequence[Any], compute: Compute) -> Any:
    """Things of one form as one, in a few calls however many they are."""
    first: Any = values[0]
    if isinstance(first, Tensor):
        return _stack_tensors(values, compute)
    if isinstance(first, dict):
        return {name: stack([each[name] for each in values], compute) for name in first}
    if is_dataclass(type(first)):
        names = [each.name for each in fields(first)]
        return replace(first, **{name: stack([getattr(each, name) for each in values], compute) for name in names})
    return first


def _stack_tensors(tensors: Sequence[Tensor], compute: Compute) -> Tensor:
    if len(tensors) == 1:
        return tensors[0][None]
    if len({each.shape for each in tensors}) == 1:
        return torch.stack(list(tensors))
    lengths = np.array([each.shape[-1] for each in tensors])
    places, real = padded(np.split(np.arange(lengths.sum()), lengths.cumsum()[:-1]))
    joined = torch.nn.functional.pad(torch.cat(list(tensors), -1), (0, 1))
    return joined[..., compute.tensor(np.where(real, places, -1))].movedim(-2, 0).contiguous()
