"""The timers. `sequence.py` holds the order of the driver calls around a launch."""
