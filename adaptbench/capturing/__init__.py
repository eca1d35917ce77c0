"""One step of a PyTorch program, operation by operation. Import these modules only once PyTorch is in use."""
