"""How a model is evaluated."""

from dataclasses import dataclass

from cage_torch.errors import InputError, pick, require_count
from cage_torch.naming import option


@dataclass
class Plan:
    """An external cohort, or leaving out each of several cohorts, takes the place of `scheme`."""

    scheme: str = "cv"
    repeats: int = 1
    folds: int = 5
    test_fraction: float = 0.4
    permutations: int | None = None  # how often to refit everything; None takes the test that fits nothing
    shard: int = 0
    shards: int = 1

    def check(self) -> None:
        self.scheme = pick(self.scheme, ("cv", "holdout"), option("evaluation.scheme"))
        require_count(option("evaluation.repeats"), self.repeats, most=100_000)
        require_count(option("evaluation.folds"), self.folds, 2)
        require_count(option("evaluation.permutations"), self.permutations or 0, 0, 1_000_000)
        require_count(option("evaluation.shards"), self.shards)
        require_count(option("evaluation.shard"), self.shard, 0, self.shards - 1)
        if not 0 < self.test_fraction < 1:
            raise InputError(
                f"{option('evaluation.test_fraction')} must lie between 0 and 1, not {self.test_fraction}."
            )
