"""The scripts that measure adaptbench against its targets. Run them from the root of the repository."""
