"""`filmweaver train`."""

from argparse import Namespace
from typing import Any

from fw_core.training.config import TrainConfig
from fw_core.yaml_file import read_yaml


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    config = read_yaml(arguments.config, TrainConfig)
    from fw_core.demo.train import train_demo  # slow to import, so a bad config is refused first

    path = train_demo(config)
    return {"checkpoint": str(path), "steps": config.steps}, f"Trained for {config.steps} steps: {path}"
