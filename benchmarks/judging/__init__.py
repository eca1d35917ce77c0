"""Whether `adaptbench judge` is right about wrong and honest candidates, and how soon."""
