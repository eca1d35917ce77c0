"""Searching for the fastest configuration: `ab.tune` and `adaptbench tune`, which share one race."""
