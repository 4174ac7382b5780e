# What variants written in Python need. Built-in ones need none of it. Set-up adds the engine's exact
# build of LibTorch, which the two share in one process.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pytorch=2.10.0
  - numpy
