# Does a difference survive when each side has its own best rate? The baseline and the variant try
# these rates on two seeds, and are then judged at their best on three others.
name: tuned
variants: [nonapprox]
placements: even
tune:
  train.lr: [3e-3, 6e-3, 1.2e-2]
seeds: 3

model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 2048}
train: {steps: 600, batch: 16, warmup: 40}
