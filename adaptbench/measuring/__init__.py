"""A task in, a record out: `measure`, `compare`, `do_bench` and `State`."""
