"""What a learner fitted in its inner folds, for another learner to build on."""

from typing import NamedTuple

from torch import Tensor


class InnerFits(NamedTuple):
    """Linear scores, each learned without its fold's held-out samples. The whole model is their mean."""

    held: Tensor  # [sets, folds, samples], true where the fold did not learn from the sample
    scores: Tensor  # [sets, folds, members, samples]
    genes: Tensor  # [sets, genes], rows of the table
    terms: Tensor  # [sets, folds, members, terms]: positions in `genes`, which may repeat, or past them for a covariate
    effects: Tensor  # [sets, folds, members, terms], each term's coefficient for one standard deviation

    def of_sets(self, part: slice, samples: int) -> "InnerFits":
        """These training sets, none of which has more samples than that."""
        held, scores, *others = (each[part] for each in self)
        return InnerFits(held[..., :samples], scores[..., :samples], *others)
