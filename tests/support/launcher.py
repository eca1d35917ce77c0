"""Runs the program in a fork of a process that has imported the supervisor, which is half a short run's cost.

The workers are started as they always are.
"""

import atexit
import functools
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

_SUPERVISOR = ("cli.session", "experiment.precise", "experiment.search", "reports.terminal.table")
_ENGINE = ("measuring.execute",)
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")  # by Python or the loader, so a fork would not heed them
_LONGEST_REQUEST = 1 << 18
_one_at_a_time = threading.Lock()


def run(program, words, folder, env, timeout_secs, stdout=None, stderr=None):
    """As `subprocess.run` of `python -m program`, in a session of its own. Other streams are descriptors."""
    variables = frozenset(item for item in env.items() if item[0].startswith(_READ_AT_START))
    (out, their_out), (err, their_err) = os.pipe(), os.pipe()
    with _one_at_a_time, open(out) as out, open(err) as err, ThreadPoolExecutor(2) as readers:
        channel = _launcher(variables, _SUPERVISOR + _ENGINE * ("--in-process" in words))
        request = json.dumps([program, words, str(folder), env]).encode()
        socket.send_fds(channel, [request], [stdout or their_out, stderr or their_err])
        os.close(their_out)
        os.close(their_err)
        pid, texts = int(channel.recv(64)), [readers.submit(stream.read) for stream in (out, err)]
        try:
            texts = [text.result(timeout_secs) for text in texts]
        except BaseException:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
            raise
        finally:
            status = int(channel.recv(64))
    return subprocess.CompletedProcess(words, status, *texts)


@functools.cache
def _launcher(variables, modules):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = {name: value for name, value in os.environ.items() if not name.startswith(_READ_AT_START)}
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno()), *modules],
            env=env | dict(variables) | {"OPENBLAS_NUM_THREADS": "1"},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    atexit.register(lambda: (ours.close(), process.wait()))
    return ours


def _serve(channel, modules):
    import typer.main

    from adaptbench.cli.app import app

    for name in modules:
        import_module(f"adaptbench.{name}")
    typer.main.get_command = functools.cache(typer.main.get_command)
    for name in ("run", "tune"):  # Typer builds a parser when it is first used.
        typer.main.get_command(app).commands[name].make_context(name, [])
    gc.freeze()
    while (received := socket.recv_fds(channel, _LONGEST_REQUEST, 2))[0]:
        request, streams = received[:2]
        if (pid := os.fork()) == 0:
            channel.close()
            _become(streams, *json.loads(request))
        for stream in streams:
            os.close(stream)
        channel.send(b"%d" % pid)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become(streams, program, words, folder, env):
    os.setsid()
    for number, stream in enumerate(streams, 1):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, folder)
    sys.argv[1:] = words
    runpy.run_module(program, run_name="__main__", alter_sys=True)
    sys.exit()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
