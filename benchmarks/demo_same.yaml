# The demo model, trained on unchanged, for an equal budget. For benchmarks/ablations.py.
out: runs/same
dataset: demo
start_from: fw_core/demo/model.safetensors
seed: 1
recipe: {prediction: x0}
step: {shift: 4, negatives: 0.25, full_weight_above: 0.4}
optimizer: {muon_rate: 0.003, adamw_rate: 0.0015}
precision: fp32
gradient_checkpointing: false
batch: 32
micro_batch: 16
stills: {share: 0.2}
stage1_steps: 0
stage2_steps: 1500
sample_every: 0
