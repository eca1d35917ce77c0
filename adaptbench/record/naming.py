"""The names of specializations, by which runs pair up."""

from collections.abc import Iterable, Mapping


def specialization_name(benchmark: str, labels: Mapping[str, object]) -> str:
    """'copy, dtype: float16, n: 1048576'."""
    return ", ".join([benchmark, *(f"{axis}: {labels[axis]}" for axis in sorted(labels))])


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
