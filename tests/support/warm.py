"""Our programs as real processes, forked from one Python that has done their imports.

Importing adaptbench and Dask takes over a second, which is more than most tests spend on all the rest.
"""

import atexit
import fcntl
import gc
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

_IMPORTS = (
    "adaptbench.cli.session",
    "adaptbench.experiment.diff",
    "adaptbench.experiment.precise",
    "adaptbench.experiment.search",
    "adaptbench.reports.comparison.terminal",
    "adaptbench.reports.terminal.table",
)
_CLUSTER_IMPORTS = ("adaptbench.experiment.cluster.submitter", "adaptbench.experiment.cluster.node")
_ENGINE_IMPORTS = ("adaptbench.measuring.execute",)
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")  # by Python or the loader, so a fork would not heed them
_POLL_SECS = 0.005
_ROOT = str(Path(__file__).parents[2])


class Popen:
    """As `subprocess.Popen` for `python [-P] (-m module | script) ...`, in a new session and with text."""

    def __init__(self, command, *, cwd, env, stdin=None, stdout=None, stderr=None, **_):
        self.args, self.returncode, self._files = list(map(str, command)), None, ExitStack()
        self._outputs = [self._temporary() if to == subprocess.PIPE else to for to in (stdout, stderr)]
        with_dask = any("loopback_cluster" in word for word in self.args[:3])
        imports = _IMPORTS + _CLUSTER_IMPORTS * with_dask + _ENGINE_IMPORTS * ("--in-process" in self.args)
        variables = frozenset(
            (name, value)
            for name, value in env.items()
            if name.startswith(_READ_AT_START) and name != "PYTHONPATH"
        )
        reading, writing = os.pipe()
        self.stdin = self._files.enter_context(open(writing, "wb"))  # noqa: SIM115
        self._news, theirs = Pipe()
        self._files.enter_context(self._news)
        with theirs, open(reading, "rb"), ExitStack() as ends:
            outputs = [_their_end(to, ends) for to in self._outputs]
            descriptors = [reading, *outputs, theirs.fileno()]
            socket.send_fds(_server(imports, variables), [b"."], descriptors)
        self._news.send((self.args[1:], str(cwd), dict(env)))
        self.pid = self._news.recv()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self.wait()
        self._files.close()

    def poll(self, secs=0):
        if self.returncode is None and self._news.poll(secs):
            self.returncode = self._news.recv()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout, stderr=self.said())
        return self.returncode

    def communicate(self, timeout=None):
        """As with pipes, it also waits for the descendants that hold the streams open."""
        began = time.monotonic()
        self.stdin.close()
        self.wait(timeout)
        while any(map(_is_open, self._outputs)):
            if timeout is not None and time.monotonic() > began + timeout:
                raise subprocess.TimeoutExpired(self.args, timeout, stderr=self.said())
            time.sleep(_POLL_SECS)
        return tuple(map(_text, self._outputs))

    def said(self):
        """On standard error, so far."""
        return _text(self._outputs[1])

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _temporary(self):
        return self._files.enter_context(tempfile.TemporaryFile())


def _their_end(file, ends):
    """It has a lock, which lasts until the last process has closed it."""
    if isinstance(file, int):
        return file
    end = ends.enter_context(open(f"/proc/self/fd/{file.fileno()}", "ab"))  # noqa: SIM115
    fcntl.flock(end, fcntl.LOCK_SH)
    return end.fileno()


def _is_open(file):
    if isinstance(file, int):
        return False
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(file, fcntl.LOCK_UN)
    return False


def _text(file):
    return "" if isinstance(file, int) else os.pread(file.fileno(), 1 << 24, 0).decode()


@cache
def _server(imports, variables):
    ours, theirs = socket.socketpair()
    with theirs:
        env = {name: value for name, value in os.environ.items() if not name.startswith(_READ_AT_START)}
        paths = os.pathsep.join(filter(None, (_ROOT, os.environ.get("PYTHONPATH"))))
        # NumPy's threads would spin as they start.
        env |= dict(variables) | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", __name__, *imports]
        process = subprocess.Popen(command, stdin=theirs, env=env, start_new_session=True)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _serve():
    """Returns in each program's process, with what it was ordered to be."""
    import typer.main

    from adaptbench.cli.app import app

    for name in sys.argv[1:]:
        import_module(name)
    typer.main.get_command = cache(typer.main.get_command)
    for name in ("run", "tune", "diff"):  # Typer builds a parser when it is first used.
        typer.main.get_command(app).commands[name].make_context(name, ["main"])
    gc.freeze()
    with socket.socket(fileno=os.dup(0)) as orders:
        while descriptors := socket.recv_fds(orders, 1, 4)[1]:
            if not os.fork():
                return _start(descriptors[:3], Connection(descriptors[3]))
            for descriptor in descriptors:
                os.close(descriptor)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    sys.exit()


def _start(streams, news):
    """This process stays behind, to tell the exit code. It ends the program if the tests end first."""
    order = news.recv()
    if program := os.fork():
        news.send(program)
        threading.Thread(target=_end_with, args=(news, program)).start()
        with suppress(OSError):
            news.send(os.waitstatus_to_exitcode(os.waitpid(program, 0)[1]))
        os._exit(0)
    news.close()
    os.setsid()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return order


def _end_with(news, program):
    news.poll(None)
    with suppress(ProcessLookupError):
        os.kill(program, signal.SIGKILL)


def _become(words, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
    tempfile.tempdir = None
    if "dask" in sys.modules:
        sys.modules["dask"].config.refresh()
    paths = [os.path.abspath(path) for path in env["PYTHONPATH"].split(os.pathsep)]
    sys.path[:1] = paths if words[0] == "-P" else [cwd, *paths]
    match words[words[0] == "-P" :]:
        case "-m", module, *arguments:
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case script, *arguments:
            sys.argv = [script, *arguments]
            runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    _become(*_serve())
