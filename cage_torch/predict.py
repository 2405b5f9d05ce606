"""`python -m cage_torch.predict`: apply a saved model to new patients."""

from typing import cast

from omegaconf import DictConfig, OmegaConf

from cage_torch.cli.command import command
from cage_torch.cli.settings import PredictSettings


def main(config: DictConfig) -> None:
    from cage_torch.cli.prediction import predict
    from cage_torch.cli.terminal import Terminal

    predict(cast(PredictSettings, OmegaConf.to_object(config)), Terminal())


if __name__ == "__main__":
    command("predict", PredictSettings, main)
