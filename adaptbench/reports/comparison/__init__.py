"""A comparison of two runs for the terminal, for a pull request and for a program."""
