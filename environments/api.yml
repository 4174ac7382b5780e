# Checks the protos, runs examples/api, and reads the events of `ablate curves`. Neither building
# nor running ablate needs any of it.
channels: [conda-forge]
dependencies:
  - buf=1.66
  - python=3.12
  - grpcio=1.78
  - grpcio-tools=1.78
  - tensorboard=2
