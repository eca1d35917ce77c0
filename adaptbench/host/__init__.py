"""Timing of host code by the host's clock."""
