"""The scaling charts as one picture to paste."""
