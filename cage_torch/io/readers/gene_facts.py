"""Which columns of numbers beside the samples are facts about the genes, such as a position or a test statistic."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from cage_torch.cohort import annotation_words, vocabulary
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.measures import are_measures, is_quality

SHORT_NAME = 3  # letters or fewer, as a patient's initials are
GENES_COMPARED = 2000
SAMPLES_COMPARED = 30
FEWEST_TO_CORRELATE = 30
MANY_TIMES_LARGER = 50


def gene_facts(names: Sequence[str], values: np.ndarray, beside: Sequence[str], clues: Clues) -> list[int]:
    """The places of the columns that are no samples. Whatever the sheet lists is a sample.

    Args:
        names: of the columns of `values`, which is [genes, columns].
        beside: the names of the table's columns that are known to describe genes.
    """
    if are_measures(names, clues.value_column):
        return []
    table = _Table(names, values, beside)
    facts = [place for place in range(len(names)) if table.is_fact(place) and not is_quality(names[place])]
    if facts and clues.sheet is not None:
        others = [name for place, name in enumerate(names) if place not in facts]
        listed = clues.sheet.lists([names[place] for place in facts], others)
        facts = [place for place in facts if names[place] not in listed]
    # One patient's column may be called anything.
    return [] if len(names) == 1 and not table.has_tests else facts


class _Table:
    """The less that a column's name says, the more its company and its values must."""

    def __init__(self, names: Sequence[str], values: np.ndarray, beside: Sequence[str]) -> None:
        self.names, self.values = names, values
        shapes = [vocabulary.shape(name) for name in names]
        counts = Counter(shapes)
        self.in_series = ["0" in shape and counts[shape] > 1 for shape in shapes]
        test_shapes = set(filter(annotation_words.is_test_result, counts))
        self.is_test = [shape in test_shapes for shape in shapes]
        self.has_tests = any(self.is_test) or any(map(annotation_words.is_test_result, beside))

    def is_fact(self, place: int) -> bool:
        name = self.names[place]
        if self.is_test[place]:
            return True
        if self.in_series[place]:
            return False
        if annotation_words.is_all_annotation(name):
            letters = len(vocabulary.key(name))
            if letters > SHORT_NAME or "%" in name or (letters > 1 and self._samples_are_a_series):
                return True
            return (self.has_tests and self._samples_have_long_names) or self._is_unlike_samples(place)
        if not self._samples_are_a_series:
            return annotation_words.has_telling_word(name) and self._is_unlike_samples(place)
        if any(map(str.isdigit, name)) and not annotation_words.has_telling_word(name):
            return False
        words = annotation_words.words_of(name)
        is_summary = any(word in annotation_words.SUMMARIES and len(word) > 2 for word in words)
        return is_summary or self._is_unlike_samples(place)

    @cached_property
    def _samples(self) -> list[int]:
        """The columns whose names raise no doubt."""
        return [
            place
            for place, name in enumerate(self.names)
            if not self.is_test[place] and (self.in_series[place] or not annotation_words.is_all_annotation(name))
        ]

    @cached_property
    def _samples_are_a_series(self) -> bool:
        """As P1, P2 and P3 are, or tumour_1 and tumour_2 with normal_1 and normal_2."""
        return sum(self.in_series[place] for place in self._samples) > max(2, len(self._samples) / 2)

    @cached_property
    def _samples_have_long_names(self) -> bool:
        names = [self.names[place] for place in self._samples]
        return not any(name.isalpha() and len(name) <= SHORT_NAME for name in names)

    def _glance(self, places: list[int]) -> pd.DataFrame:
        step = max(1, len(self.values) // GENES_COMPARED)
        return pd.DataFrame(self.values[::step, places]).replace([np.inf, -np.inf], np.nan)

    def _is_unlike_samples(self, place: int) -> bool:
        """Whether it breaks a rule that the samples keep: whole numbers, sign, size, variety or the genes' order."""
        others = [other for other in self._samples if other != place]
        if self._samples_are_a_series:
            others = [other for other in others if self.in_series[other]]
        if len(others) < 2:
            return False
        samples = self._glance(others[:: -(-len(others) // SAMPLES_COMPARED)])
        column = self._glance([place])[0]
        if not (samples % 1 > 0).any(axis=None) and (column % 1 > 0).mean() > 0.5:
            return True
        if not (samples < 0).any(axis=None) and (column < 0).mean() > 0.1:
            return True
        if column.abs().median() > MANY_TIMES_LARGER * samples.abs().quantile(0.9).max() > 0:
            return True
        if column.count() < FEWEST_TO_CORRELATE:
            return False
        if column.nunique() == 1:
            return bool(samples.nunique().min() > 1)
        ranks = samples.loc[:, samples.nunique() > 1].rank()
        if ranks.shape[1] < 3:
            return False
        typical = ranks.mean(axis=1)
        return bool(ranks.corrwith(typical).min() > 0.7 and column.rank().corr(typical) < 0.3)
