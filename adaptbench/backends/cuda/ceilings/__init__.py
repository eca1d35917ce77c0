"""The most that a card can move and compute."""
