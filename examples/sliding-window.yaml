# How far back does attention need to see? A variant in PyTorch, with its window as an axis. The
# baseline is trained once for all three windows.
name: sliding-window
variants: [./mixers/sliding_window.py]
seeds: 3
grid:
  options.sliding_window.window: [2, 8, 32]

model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 64, rope_theta: 1e4}
data:
  text: cmake-manual/  # CMake's manual, 3.5 MB. The build links it here.
  tokenizer: {train_bpe: 2048}
train: {steps: 600, batch: 16, lr: 3e-3, warmup: 40, checkpoint_every: 100}
