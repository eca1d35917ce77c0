"""What to measure: a benchmark file, a git revision, or the callables of a script."""
