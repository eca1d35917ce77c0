"""What a compiler is told to compile for."""

_FIRST_SPECIFIC = 90


def specific(capability: int) -> str:
    """90a for 90: from Hopper on, instructions such as wgmma exist only in the target for that very card."""
    return f"{capability}a" if capability >= _FIRST_SPECIFIC else str(capability)
