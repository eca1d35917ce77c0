"""Thin wrappers of the driver: devices, memory, streams, events and graphs."""
