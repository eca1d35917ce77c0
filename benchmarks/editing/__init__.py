"""How soon an edit gets its verdicts."""
