"""The paper's two-stage training."""
