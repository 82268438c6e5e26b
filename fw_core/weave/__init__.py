"""The paper's backbone: HunyuanVideo with both caches as tokens in its context."""
