"""What the benchmarks of several pages share."""
