"""Tracebacks that show the user's frames and none of ours."""

import importlib
import os
from traceback import FrameSummary, StackSummary, TracebackException

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_HIDDEN = (_PACKAGE, os.path.dirname(importlib.__file__) + os.sep, "<frozen importlib")
# The built-in benchmarks stand where a user's would.
_BUILT_IN = os.path.join(_PACKAGE, "suite", "builtin") + os.sep


def user_traceback(error: BaseException) -> str | None:
    """`error` formatted with its causes, or None if it never passed through the user's code."""
    report = TracebackException.from_exception(error)
    points_at_user = False
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack = StackSummary.from_list([frame for frame in part.stack if _is_users(frame)])
        points_at_user |= bool(part.stack) or getattr(part, "lineno", None) is not None
        pending += [link for link in (part.__cause__, part.__context__, *(part.exceptions or ())) if link]
    return "".join(report.format()).rstrip("\n") if points_at_user else None


def _is_users(frame: FrameSummary) -> bool:
    return not frame.filename.startswith(_HIDDEN) or frame.filename.startswith(_BUILT_IN)
