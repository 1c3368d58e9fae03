"""The figures of docs/figures/speed.md."""
