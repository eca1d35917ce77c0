"""Is it faster? Comparability, uncertainty and the one verdict rule."""
