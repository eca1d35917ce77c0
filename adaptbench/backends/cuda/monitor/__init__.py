"""A card's sensors and clocks."""
