# Do three kinds of layer in one model beat two? A pattern repeats over the depth, and may name
# variants in Python. "3:1" is three layers of the variant and then a standard one.
name: patterns
arms:
  two-kinds: {variant: ./mixers/sliding_window.py, placement: "3:1"}
  three-kinds: {pattern: [sliding_window, mlp, sliding_window, standard]}
options:
  sliding_window: {window: 8}
seeds: 3

model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 2048}
train: {steps: 600, batch: 16, lr: 3e-3, warmup: 40}
