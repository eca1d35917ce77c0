"""How near a capture comes to the inside of real models."""
