"""The parameters of a function that is not ours."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Annotations are evaluated when first read, and one may name what only a type checker imports.
    _OPTIONS["annotation_format"] = Format.FORWARDREF


def signature_of(function: Callable[..., object], *, follow_wrapped: bool = True) -> inspect.Signature:
    return inspect.signature(function, follow_wrapped=follow_wrapped, **_OPTIONS)
