"""A result's name and meta, from its test."""

from typing import Any

import pytest

from adaptbench.suite.naming import encodable, label

_POSITIONS = pytest.StashKey[dict[pytest.Item, int]]()


def identify(item: pytest.Item, name: str | None, call: int) -> dict[str, Any]:
    """The test's id, then `name`, then #2 from the second call of that name on. Parameters become meta."""
    parent = item.parent.nodeid if item.parent else ""
    suffix = ("" if name is None else f"::{name}") + (f"#{call}" if call > 1 else "")
    # Not item.nodeid, to which xdist adds the name of a group.
    meta: dict[str, Any] = {
        "algo": encodable(f"{parent}::{getattr(item, 'originalname', item.name)}{suffix}")
    }
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    meta |= {"algo_axis" if key == "algo" else key: label(parameters[key]) for key in sorted(parameters)}
    return {"index": 0, "name": encodable(f"{parent}::{item.name}{suffix}"), "meta": meta}


def position(item: pytest.Item) -> int:
    """The test's place in the collection, which is the same in every xdist worker."""
    stash = item.session.stash
    if _POSITIONS not in stash:
        stash[_POSITIONS] = {test: place for place, test in enumerate(item.session.items)}
    return stash[_POSITIONS].get(item, 0)
