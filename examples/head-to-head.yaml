# Is one stand-in for attention better than another? The verdicts are against mlp, so the sweep needs
# no run with standard attention throughout.
name: head-to-head
variants: [mlp, nonapprox]
placements: even
baseline: false
against: mlp
seeds: 3

model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 2048}
train: {steps: 600, batch: 16, lr: 3e-3, warmup: 40}
