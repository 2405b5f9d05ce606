"""What a learner fitted in its inner folds, for another learner to build on."""

from typing import NamedTuple

from torch import Tensor


class InnerFits(NamedTuple):
    """Linear scores, each learned without its fold's held-out samples. The whole model is their mean."""

    held: Tensor  # [folds, samples], true where the fold did not learn from the sample
    scores: Tensor  # [folds, members, samples]
    genes: Tensor  # rows of the table
    terms: Tensor  # [folds, members, terms]: positions in `genes`, which may repeat, or past them for a covariate
    effects: Tensor  # [folds, members, terms], each term's coefficient for one standard deviation
