# Which mixers can recall? Each learns to give a key's value when the key comes again, and needs no
# text for it. Recurrent mixers learn that only in a narrow band of rates, so each arm is judged at
# its own best one. docs/probes.md has the results.
name: recall
variants: [gated_deltanet, gla, static_emb_qk]
tune:
  train.lr: [5e-4, 1e-3, 2e-3, 4e-3]
seeds: 8  # With three arms, the sign-flip test gives no verdict on fewer than seven.

model: {hidden: 64, ffn: 128, layers: 2, heads: 2, context: 32, rope_theta: 1e4}
data: {probe: mqar, pairs: 4, vocabulary: 64}
train: {steps: 1000, batch: 64, warmup: 100}
