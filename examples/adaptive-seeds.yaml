# The quickstart, with further seeds for the cells whose verdict is open after three. In the same
# --dir, it reuses the quickstart's runs.
name: adaptive-seeds
variants: [mlp, nonapprox]
placements: [uniform, even]
# A loss within 0.05 of the baseline's counts as equivalent.
seeds: {min: 3, max: 12, margin: 0.05}

model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 2048}
train: {steps: 600, batch: 16, lr: 3e-3, warmup: 40, checkpoint_every: 100}
