"""Names told apart."""

from collections.abc import Iterable


def unique(names: Iterable[str], pattern: str = "{} ({})") -> list[str]:
    """The names in order, with a number on the second and later of a kind: 'copy', 'copy (2)'."""
    names = list(names)
    taken = set(names)
    latest: dict[str, int] = {}
    result = []
    for name in names:
        numbered = name
        while name in latest and numbered in taken:
            latest[name] += 1
            numbered = pattern.format(name, latest[name])
        latest.setdefault(name, 1)
        taken.add(numbered)
        result.append(numbered)
    return result
