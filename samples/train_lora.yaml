# A LoRA for HunyuanVideo on one 80 GB GPU. See docs/research/training.md, which has the memory for smaller pictures too.
out: runs/lora
dataset: datasets/films  # the --out of `filmweaver curate`
lora_rank: 64
optimizer: {adamw_rate: 0.0001}
batch: 4
stage1_steps: 2000
stage2_steps: 4000
sample_every: 500
