"""Loads, writes and merges results files, and reads other tools'."""
