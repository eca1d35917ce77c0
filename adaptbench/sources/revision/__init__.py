"""A git revision's benchmarks, kept apart from the working tree's."""
