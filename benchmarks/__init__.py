"""Timings of afbench beside its baselines. Run `python -m benchmarks --help`."""
