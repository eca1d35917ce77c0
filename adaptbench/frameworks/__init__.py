"""What PyTorch and CuPy can tell or need. Each is used only if the user's code has imported it."""
