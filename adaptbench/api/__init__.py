"""The one-line entry points: measure, compare and do_bench."""
