"""`python -m cage_torch.predict`: apply a saved model to new patients."""

from typing import cast

from omegaconf import DictConfig, OmegaConf

from cage_torch.cli.command import command
from cage_torch.cli.terminal import Terminal
from cage_torch.experiments.prediction import predict
from cage_torch.experiments.settings import PredictSettings


def main(config: DictConfig) -> None:
    predict(cast(PredictSettings, OmegaConf.to_object(config)), Terminal())


if __name__ == "__main__":
    command("predict", PredictSettings, main)
