# Which mixers have a lower loss than attention, and does the gap change as the model grows? Each rung
# trains on 20 tokens for each parameter. scripts/study runs this folder; see docs/study.md.
name: study-ladder
variants: [mlp, approx, nonapprox, rnd_emb_qk, fixed_seq_qk, static_emb_qk,
           sliding_window, gated_attention, gla, mamba2, gated_deltanet]
options: {sliding_window: {window: 16}}
match: parameters
tune: {train.lr: [5e-3, 1e-2, 2e-2], seeds: 1}
seeds: 4
ladder:
  - {model.hidden: 16, model.layers: 2, train.steps: 320}
  - {model.hidden: 28, model.layers: 3, train.steps: 1000}
  - {model.hidden: 40, model.layers: 4, train.steps: 2400}

model: {heads: 2, context: 64, rope_theta: 1e4}
data:
  text: [corpus/state_of_the_union/, corpus/gutenberg/]
  tokenizer: {train_bpe: 512}
train: {batch: 16}
eval: {tasks: [wikitext], task_dir: tasks/, limit: 3, contexts: [8]}
resources: {threads: 1, device: cpu}
