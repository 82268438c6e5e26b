"""The paper's metrics and some of our own, on any film. docs/research/evaluation.md defines them."""
