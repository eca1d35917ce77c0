"""Scripts that know nothing of adaptbench, on its engine."""
