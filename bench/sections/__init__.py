"""The benchmark's sections, a module each.

A section has `TARGETS`, and `measure(arena)`, which yields its findings: once, or anew whenever
they have grown. `compile_peers(arena)`, if it has one, only fills torch.compile's cache.
"""
