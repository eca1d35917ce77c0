"""The whole cost of a call, each figure against the plain way to find it."""
