# What scripts/package builds the conda packages with.
channels: [conda-forge]
dependencies:
  - rattler-build=0.63
  - patchelf=0.19
