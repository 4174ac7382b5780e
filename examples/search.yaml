# How few layers need attention, and which? The search tries at most 12 placements of `mlp` on seeds
# of its own, and what it finds is then judged on three others.
name: search
search: {variant: mlp, margin: 0.2}
seeds: 3

model: {hidden: 32, ffn: 128, layers: 4, heads: 2, context: 32, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 512}
train: {steps: 500, batch: 16, lr: 6e-3, warmup: 40}
