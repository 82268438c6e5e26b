# The recipe of the demo model that ships in fw_core/demo. See docs/research/training.md.
out: runs/demo
dataset: demo
architecture:
  heads: 4
  rope_axes: [8, 12, 12]
  rope_theta: 16
  double_blocks: 1
  single_blocks: 5
  mlp_ratio: 2
  text_width: 33
  pooled_width: 33
  guidance: false
recipe:
  attention: cached
  prediction: x0
step:
  shift: 4
  negatives: 0.25
  full_weight_above: 0.4
optimizer: {muon_rate: 0.003, adamw_rate: 0.0015}
precision: fp32
gradient_checkpointing: false
batch: 32
micro_batch: 16
stills: {steps: 3000, share: 0.2}
stage1_steps: 300
stage2_steps: 7700
codec_steps: 3500
