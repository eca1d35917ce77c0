"""With this folder on PYTHONPATH, every machine looks like the same one.

The frozen files then name no real host or path, and `--resume`, which refuses another CPU, takes them.
"""

import builtins
import io
import os
import platform
import traceback
from pathlib import Path

_open = io.open
_format_frame = traceback.StackSummary.format_frame_summary


def _open_anywhere(file, *args, **kwargs):
    return _open(
        Path(__file__).with_name("cpuinfo") if str(file) == "/proc/cpuinfo" else file, *args, **kwargs
    )


def _format_frame_anywhere(*args, **kwargs):
    return _format_frame(*args, **kwargs).replace(os.getcwd(), "/example")


builtins.open = io.open = _open_anywhere
traceback.StackSummary.format_frame_summary = _format_frame_anywhere
platform.node = lambda: "example-host"
platform.platform = lambda *args, **kwargs: "Linux"
