# Which design is best for the same arithmetic? Each trains for as many steps as the budget buys it,
# so the shallow model sees more tokens, and the wide one fewer.
name: equal-flops
arms:
  shallow: {model.layers: 2}
  wide: {model.hidden: 96, model.ffn: 384}
  hybrid: {variant: mlp, placement: even}
seeds: 3

model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 2048}
train: {flops: 1.5e12, batch: 16, lr: 3e-3, warmup: 40}
