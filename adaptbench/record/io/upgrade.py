"""Gives an older file the keys that were added since, as the record's types mark them."""

from contextlib import suppress
from functools import cache
from typing import Any, get_args, get_origin, is_typeddict

from adaptbench.record.fields import Added, added_keys, alternatives


def upgrade(value: Any, record_type: Any) -> None:
    """Fill in one object or a list of them, in place. What is malformed is left for validation to name."""
    added, nested = _plan(record_type)
    for each in value if isinstance(value, list) else (value,):
        if isinstance(each, dict):
            for key, mark in added.items():
                if key not in each:
                    with suppress(KeyError, TypeError):
                        each[key] = mark.value(each) if callable(mark.value) else mark.value
            for key, inner in nested.items():
                if each.get(key) is not None:
                    upgrade(each[key], inner)


@cache
def _plan(record_type: Any) -> tuple[dict[str, Added], dict[str, Any]]:
    """A type's own added keys, and the types of those of its values that have any."""
    nested = {}
    for key, hint in record_type.__annotations__.items():
        for option, _ in alternatives(hint):
            inner = get_args(option)[0] if get_origin(option) is list else option
            if is_typeddict(inner) and any(_plan(inner)):
                nested[key] = inner
    return added_keys(record_type), nested
