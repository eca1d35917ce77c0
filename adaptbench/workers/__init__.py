"""The processes that run users' code, and their messages."""
