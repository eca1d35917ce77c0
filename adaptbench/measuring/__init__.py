"""One round of one task on a back end, and the `State` that a benchmark asks for it through."""
