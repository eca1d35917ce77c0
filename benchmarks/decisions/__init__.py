"""How often a verdict is right."""
