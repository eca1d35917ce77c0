"""Whether a callable is right, and whether it is timed on the inputs that the user made."""
