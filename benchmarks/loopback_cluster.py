"""A real Dask scheduler and real workers, each a process of its own, on 127.0.0.1 alone.

Run as a script, this is one of them, and needs no adaptbench, so that a worker can be without. With any other
command it is the program, held to 127.0.0.1 too: `python -m benchmarks.loopback_cluster run ...`.
"""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

HOST = "127.0.0.1"
_ADDRESSES = {"host": HOST, "port": 0, "dashboard": False, "dashboard_address": f"{HOST}:0"}


class DaskCluster:
    """Its processes work in `folder`, and end with it. `env` is for all of them, and `popen` starts them."""

    def __init__(self, folder, env=None, protocol="tcp", popen=subprocess.Popen):
        self.folder, self.env, self._protocol = Path(folder), dict(env or os.environ), protocol
        self.folder.mkdir(exist_ok=True)
        self.file = self.folder / "scheduler.json"
        self.workers, self._started, self.popen = [], 0, popen
        self.scheduler, self.address = self._ready(self._start("scheduler", self.file))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.remove_workers()
        _kill(self.scheduler)

    def add_workers(self, *environments, kind="worker"):
        """One for each dict of variables. Returns their processes once they have joined."""
        started = [self._start(kind, self.address, **variables) for variables in environments]
        self.workers += [process for process, _ in started]
        return [self._ready(one)[0] for one in started]

    def remove_workers(self):
        while self.workers:
            _kill(self.workers.pop())

    def _start(self, kind, target, **variables):
        self._started += 1
        name = self.folder / f"{kind}-{self._started}"
        command = [sys.executable, "-P", __file__, kind, str(target), self._protocol, f"{name}.ready"]
        with open(f"{name}.log", "w") as log:
            process = self.popen(
                command,
                cwd=self.folder,
                env=self.env | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | variables,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return process, name

    def _ready(self, started):
        process, name = started
        ready, deadline = Path(f"{name}.ready"), time.monotonic() + 120
        while not (ready.exists() and ready.read_text()):
            assert process.poll() is None and time.monotonic() < deadline, Path(f"{name}.log").read_text()
            time.sleep(0.02)
        return process, ready.read_text()


def _kill(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.stdin.close()
    process.wait()


def stay_on_loopback():
    """With no host given, Dask looks for an outside route. This makes that an error before it happens."""

    def check(event, arguments):
        if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        elif event == "socket.getaddrinfo":
            host = arguments[0]
        else:
            return
        if host != HOST:
            raise SystemExit(f"{event} on {host!r}, which is not {HOST}")

    sys.addaudithook(check)


async def _serve(kind, target, protocol, ready):
    import distributed

    if kind == "scheduler":
        server = distributed.Scheduler(protocol=protocol, scheduler_file=target, **_ADDRESSES)
    else:
        make = distributed.Nanny if kind == "nanny" else distributed.Worker
        server = make(target, protocol=protocol, nthreads=1, memory_limit=0, **_ADDRESSES)
    await server
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, lambda: asyncio.ensure_future(server.close()))
    loop.add_reader(sys.stdin, os.killpg, 0, signal.SIGKILL)  # Whoever started it has gone.
    Path(ready).write_text(server.address)
    await server.finished()


if __name__ in ("__main__", "__mp_main__"):  # the second in a nanny's worker
    stay_on_loopback()
    os.environ["DASK_WORKER_PID"] = str(os.getpid())
    exec(os.environ.get("BEFORE_DASK", ""))
if __name__ == "__main__" and sys.argv[1] in ("scheduler", "worker", "nanny"):
    asyncio.run(_serve(*sys.argv[1:]))
elif __name__ == "__main__":
    from adaptbench.cli import main

    main()
