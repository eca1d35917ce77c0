"""Tracebacks that show the user's frames and none of ours."""

import contextlib
import importlib
import os
from traceback import StackSummary, TracebackException
from types import TracebackType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Our imports and our `with` blocks pass through these.
_MACHINERY = (os.path.dirname(importlib.__file__) + os.sep, "<frozen importlib", contextlib.__file__)
_GENERATED_INIT = ("<string>", "__init__")  # of a dataclass, such as ours: there is no source to show
# The built-in benchmarks stand where a user's would.
_BUILT_IN = os.path.join(_PACKAGE, "builtin") + os.sep


def user_traceback(error: BaseException) -> str | None:
    """`error` formatted with its causes, or None if it never passed through the user's code."""
    report = TracebackException.from_exception(error)
    points_at_user = False
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack = StackSummary.from_list(
            [f for f in part.stack if _is_users(f.filename) and (f.filename, f.name) != _GENERATED_INIT]
        )
        points_at_user |= bool(part.stack) or getattr(part, "lineno", None) is not None
        pending += [link for link in (part.__cause__, part.__context__, *(part.exceptions or ())) if link]
    return "".join(report.format()).rstrip("\n") if points_at_user else None


def without_our_frames(frames: TracebackType | None) -> TracebackType | None:
    """For a traceback that another tool prints."""
    theirs = []
    while frames is not None:
        if _is_users(frames.tb_frame.f_code.co_filename):
            theirs.append(frames)
        frames = frames.tb_next
    for one in reversed(theirs):
        frames = TracebackType(frames, one.tb_frame, one.tb_lasti, one.tb_lineno)
    return frames


def is_ours(file: str) -> bool:
    return file.startswith(_PACKAGE) and not file.startswith(_BUILT_IN)


def _is_users(file: str) -> bool:
    return not is_ours(file) and not file.startswith(_MACHINERY)
