"""How a search's record tells its shapes from its configurations: a tag per:KEY names each key of a shape."""

from collections.abc import Iterable, Mapping
from typing import Any

from adaptbench.record.naming import specialization_name

_PREFIX = "per:"


def shape_tags(keys: Iterable[str]) -> list[str]:
    """Each benchmark has a pick of its own, so per:algo marks every search."""
    return [_PREFIX + key for key in dict.fromkeys(("algo", *keys))]


def shape_keys(tags: Iterable[str]) -> list[str]:
    return [tag.removeprefix(_PREFIX) for tag in tags if tag.startswith(_PREFIX)]


def shape_of(meta: Mapping[str, Any], keys: Iterable[str]) -> str:
    """The name that the configurations of one shape share."""
    return specialization_name(
        meta["algo"], {key: meta[key] for key in keys if key in meta and key != "algo"}
    )
