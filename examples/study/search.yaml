# How few layers must mix tokens at all, to stay within 0.1 nats? This is the ladder's top rung.
name: study-search
search: {variant: mlp, margin: 0.1}
match: parameters
tune: {train.lr: [5e-3, 1e-2, 2e-2], seeds: 1}
seeds: 4

model: {hidden: 40, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: [corpus/state_of_the_union/, corpus/gutenberg/]
  tokenizer: {train_bpe: 512}
train: {steps: 2400, batch: 16}
resources: {threads: 1, device: cpu}
