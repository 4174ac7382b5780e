# Which mixers recall worse than attention? This is ../recall.yaml with shorter examples and runs.
name: study-recall
variants: [mlp, approx, nonapprox, rnd_emb_qk, fixed_seq_qk, static_emb_qk,
           sliding_window, gated_attention, gla, mamba2, gated_deltanet]
options: {sliding_window: {window: 4}}
tune:
  train.lr: [5e-4, 1e-3, 2e-3, 4e-3]
seeds: 9  # The fewest with which the sign-flip test can judge eleven arms.

model: {hidden: 64, ffn: 128, layers: 2, heads: 2, context: 16, rope_theta: 1e4}
data: {probe: mqar, pairs: 4, vocabulary: 64}
train: {steps: 800, batch: 64, warmup: 100}
resources: {threads: 1, device: cpu}
