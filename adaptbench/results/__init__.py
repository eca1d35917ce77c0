"""Results as users hold them, and the published schema."""
