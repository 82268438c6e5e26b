"""`filmweaver train`: trains the demo model or HunyuanVideo."""

from argparse import Namespace
from typing import Any

from fw_core.training.config import DEMO, read_config


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Trains as the config says. Gives the result as JSON values and as text."""
    config = read_config(arguments.config)
    # These are slow to import, so a bad config is refused first.
    if config.dataset == DEMO:
        from fw_core.demo.train import train_demo

        path = train_demo(config)
    else:
        from fw_core.training.finetune import FineTune

        path = FineTune(config).run()
    return {"checkpoint": str(path), "steps": config.steps}, f"Trained for {config.steps} steps: {path}"
