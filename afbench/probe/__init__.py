"""Measurements that need no full training: `inspect` and `speed`."""
