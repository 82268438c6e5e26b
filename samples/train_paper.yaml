# The paper's schedule, as a full fine-tune over 8 or 16 GPUs of 80 GB. It gives no learning rate, so that is ours.
#   accelerate launch --multi_gpu --num_processes 8 -m fw_core train samples/train_paper.yaml
out: runs/paper
dataset: datasets/films  # the --out of `filmweaver curate`
fsdp: true
recipe:
  attention: joint  # the paper's. Remove it for `cached`, which samples faster
optimizer: {adamw_rate: 0.00001, warmup_steps: 500, decay_share: 0.1}
batch: 16
stage1_steps: 10000
stage2_steps: 10000
save_every: 500
