"""What is particular to HunyuanVideo, the paper's base model."""
