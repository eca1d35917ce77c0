"""What to measure: the decorator, axes, State, discovery and the built-in suite."""
