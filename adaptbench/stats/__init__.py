"""Pure mathematics on samples."""
