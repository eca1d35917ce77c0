"""`adaptbench run`: a supervisor that keeps the results, and workers that run users' code."""
