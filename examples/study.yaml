# The paper's main experiment at a size for two cores: its six stand-ins for attention, in all layers
# and in every other layer. Each model has 83,000 parameters and sees 37 tokens for each; the
# paper's see 30. scripts/study runs this, and docs/study.md has the text's sources and the results.
name: study
variants: [mlp, approx, nonapprox, rnd_emb_qk, fixed_seq_qk, static_emb_qk]
placements: [uniform, even]
seeds: 3

model: {hidden: 32, ffn: 128, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: [corpus/state_of_the_union/, corpus/gutenberg/]
  tokenizer: {train_bpe: 512}
train: {steps: 3000, batch: 16, lr: 3e-3, warmup: 100}
eval: {tasks: [wikitext], task_dir: tasks/, limit: 3, contexts: [8]}
resources: {threads: 1, device: cpu}
