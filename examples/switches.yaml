# Do QK-norm and tied embeddings help? Each arm changes the baseline in one way, or in both.
name: switches
arms:
  qk-norm: {model.qk_norm: true}
  untied: {model.tie_embeddings: false}
  both: {model.qk_norm: true, model.tie_embeddings: false}
seeds: 3

model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 2048}
train: {steps: 600, batch: 16, lr: 3e-3, warmup: 40}
