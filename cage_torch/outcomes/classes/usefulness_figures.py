"""The precision-recall curve and the decision curve, from held-out predictions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cage_torch.drawing.charts import ABOVE
from cage_torch.drawing.picture import GREY, Picture, legend, look, picture, short
from cage_torch.outcomes.classes.listings import weights_of
from cage_torch.outcomes.classes.usefulness import Rates, net_benefit, precision, rates_at

MOST_CURVES = 10
POINTS = 200


class _Risks(NamedTuple):
    """One model's probabilities of one class."""

    risks: np.ndarray
    positive: np.ndarray
    weights: np.ndarray
    prevalence: float

    @classmethod
    def of(cls, predictions: pd.DataFrame, name: str, prevalence: Mapping[str, float]) -> "_Risks":
        positive = (predictions["label"] == name).to_numpy()
        weights = weights_of(predictions, positive.astype(int))
        risks = predictions[f"probability_{name}"].to_numpy()
        return cls(risks, positive, weights, prevalence.get(name, positive.mean()))

    @property
    def has_both(self) -> bool:
        return bool(self.weights[self.positive].any() and self.weights[~self.positive].any())

    def rates(self, thresholds: np.ndarray) -> Rates:
        return rates_at(thresholds, self.risks, self.positive, self.weights)


def usefulness_pictures(
    by_model: Mapping[str, pd.DataFrame], classes: list[str], prevalence: Mapping[str, float]
) -> list[Picture]:
    """A curve for each model or, with more than two classes, for each class. `prevalence` may be empty."""
    main = next(iter(by_model.values()))
    if len(classes) == 2:
        curves = {title: _Risks.of(rows, classes[1], prevalence) for title, rows in by_model.items()}
    else:
        curves = {name: _Risks.of(main, name, prevalence) for name in classes[:MOST_CURVES]}
    curves = {name: each for name, each in curves.items() if each.has_both}
    if not curves:
        return []

    share = next(iter(curves.values())).prevalence
    where = f"It holds at a prevalence of {100 * share:.3g}%."
    reading = "How many of the positive calls are right, as a lower threshold finds more of the class. "
    reading += f"The dotted line is chance. {where}" if len(classes) == 2 else "Each class is set against the rest."
    reading += f" Only the first {MOST_CURVES} are drawn." * (len(classes) > MOST_CURVES)
    pictures = [picture("Precision-recall curve", reading, lambda axes: _precision_recall(axes, curves), height=4)]
    if len(classes) == 2:
        reading = (
            "Choose the risk at which you would act. The test helps there if its curve lies above both acting on "
            f"everyone and acting on no one. Net benefit counts true positives, less false ones at those odds. {where}"
        )
        if "batch" not in main:  # A risk that includes the batch says nothing of a new patient's.
            pictures.append(picture("Decision curve", reading, lambda axes: _decision(axes, curves, share), height=4))
    return pictures


def _precision_recall(axes: Axes, curves: Mapping[str, _Risks]) -> None:
    handles = []
    for number, each in enumerate(curves.values()):
        of_class = each.risks[each.positive & (each.weights > 0)]
        rates = each.rates(np.unique(np.quantile(of_class, np.linspace(0, 1, POINTS), method="lower")))
        values = precision(rates, each.prevalence)
        handles += axes.step([*rates.true, 0], [*values, values[-1]], where="post", linewidth=1.8, **look(number))
    if len(shares := {each.prevalence for each in curves.values()}) == 1:
        axes.axhline(shares.pop(), color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="Sensitivity (recall)", ylabel="PPV (precision)")
    legend(axes, handles, [short(name, 22) for name in curves], ncols=2, **ABOVE)


def _decision(axes: Axes, curves: Mapping[str, _Risks], prevalence: float) -> None:
    thresholds = np.linspace(0, min(0.95, max(0.3, 5 * prevalence)), POINTS)
    handles = []
    for number, each in enumerate(curves.values()):
        benefit = net_benefit(each.rates(thresholds), thresholds, prevalence)
        handles += axes.plot(thresholds, benefit, linewidth=1.8, **look(number))
    everyone = net_benefit(Rates(np.ones(1), np.ones(1)), thresholds, prevalence)
    handles += axes.plot(thresholds, everyone, color=GREY, linewidth=1)
    handles.append(axes.axhline(0, color=GREY, linewidth=1, linestyle=":"))
    axes.set(ylim=(-0.2 * prevalence, 1.05 * prevalence), xlabel="Risk at which to act", ylabel="Net benefit")
    legend(axes, handles, [*(short(name, 22) for name in curves), "Act on everyone", "Act on no one"], ncols=2, **ABOVE)
