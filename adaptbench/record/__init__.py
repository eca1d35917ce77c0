"""The record of a run: its types, and how it is built."""
