"""Starting adaptbench's own processes."""

import os
import subprocess
import sys
from typing import Any

_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1].split({!r}); from {} import main; main(*sys.argv[2:])"


def spawn(module: str, *arguments: object, **popen: Any) -> "subprocess.Popen[bytes]":
    """Call `module.main(*arguments)` in a new Python that imports what this one would.

    It has its own session, so Ctrl-C and signals to our process group do not reach it, and its output is
    unbuffered, C's included, so a crash loses none.
    """
    bootstrap = _BOOTSTRAP.format(os.pathsep, module)
    command = [sys.executable, "-u", "-c", bootstrap, os.pathsep.join(sys.path), *map(str, arguments)]
    return subprocess.Popen(command, start_new_session=True, **popen)
