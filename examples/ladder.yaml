# Does the gap to the baseline grow or shrink with the model? Each rung sets a size, a length and a
# rate together. When it has run: ablate results ladder --layout scale
name: ladder
variants: [mlp, nonapprox]
placements: even
ladder:
  - {model.hidden: 32, model.layers: 2, train.tokens: 80k, train.lr: 8e-3}
  - {model.hidden: 48, model.layers: 2, train.tokens: 160k, train.lr: 6e-3}
  - {model.hidden: 64, model.layers: 4, train.tokens: 320k, train.lr: 4e-3}
seeds: 3

model: {heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 512}
train: {batch: 8}
