"""Whether another thread of this process may launch work at any moment."""

import threading
import traceback
from sys import _current_frames
from types import FrameType

# Their threads live as long as the process, and never call CUDA.
_HELPERS = ("tqdm.", "rich.", "torch._inductor.compile_worker.", "execnet.")


def may_launch() -> bool:
    """Even one that sleeps may wake. Threads that run no Python cannot be seen."""
    frames = _current_frames()
    return any(_may_launch(frame) for ident, frame in frames.items() if ident != threading.get_ident())


def _may_launch(frame: FrameType) -> bool:
    stack = [str(outer.f_globals.get("__name__")) for outer, _ in traceback.walk_stack(frame)]
    # A pool's idle worker does nothing until another thread gives it work.
    if stack[0] == "concurrent.futures.thread" and frame.f_code.co_name == "_worker":
        return False
    owner = next((module for module in reversed(stack) if module != "threading"), "")
    return not owner.startswith(_HELPERS)
