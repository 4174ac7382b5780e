# Do the paper's variants match attention if every other layer keeps it? This is the ladder's top rung.
name: study-hybrids
variants: [mlp, approx, nonapprox, rnd_emb_qk, fixed_seq_qk, static_emb_qk]
placements: even
match: parameters
tune: {train.lr: [5e-3, 1e-2, 2e-2], seeds: 1}
seeds: 4

model: {hidden: 40, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: [corpus/state_of_the_union/, corpus/gutenberg/]
  tokenizer: {train_bpe: 512}
train: {steps: 2400, batch: 16}
eval: {indicators: 8}
resources: {threads: 1, device: cpu}
