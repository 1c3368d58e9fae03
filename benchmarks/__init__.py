"""The measurements behind docs/figures/. `python -m benchmarks --help` lists them."""
