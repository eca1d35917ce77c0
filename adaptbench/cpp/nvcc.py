"""Finding nvcc, choosing its flags, and running it so that it cannot outlive us."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from adaptbench.backends.cuda.compile.parameters import KERNELS
from adaptbench.backends.cuda.compile.targets import specific
from adaptbench.errors import CompileError, UsageError

INCLUDE_DIR = KERNELS / "include"
USUAL_TOOLKIT = Path("/usr/local/cuda")
INSTALL = 'pip install "cuda-toolkit[cccl,crt,cudart,nvcc,nvvm]==13.*"'
POLL_SECS = 0.05
SOURCE = re.compile(r"(?!-).*\.(cu|c|cc|cpp|cxx)")

_LINKED = re.compile(r"(?!-).*\.(a|o|so[.\d]*)")
_ARCH_FLAGS = ("-arch", "--gpu-architecture", "-gencode", "--generate-code")
# Each of ours, unless the user gives one that starts like these.
_DEFAULTS = {"-O3": ("-O", "--optimize"), "-std=c++17": ("-std", "--std"), "--extended-lambda": ()}
_VARIABLES = (
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
)
# Runs its arguments, and kills their whole group if its input closes first, as it does however we end.
_WHILE_WE_LIVE = """exec 3<&0 </dev/null
(read line <&3; kill -KILL 0) & watcher=$!
"$@"; status=$?
{ kill -KILL $watcher; wait $watcher; } 2>/dev/null
exit $status"""


class Cancelled(Exception):
    """The build is no longer wanted."""


@dataclass(frozen=True)
class Nvcc:
    path: Path
    version: str

    def identity(self) -> object:
        """What changes a build, apart from its flags and the files that it reads."""
        host = shutil.which("gcc")
        status = os.stat(host) if host else None
        host_compiler = status and (status.st_size, status.st_mtime_ns)
        return str(self.path), self.version, host_compiler, [os.environ.get(name) for name in _VARIABLES]

    def flags(self, given: Sequence[str], capabilities: Sequence[int]) -> list[str]:
        """Those that decide the code, which the record names."""
        users = [*given, *(word for name in _VARIABLES[:2] for word in os.environ.get(name, "").split())]
        ours = [flag for flag, rivals in _DEFAULTS.items() if not any(w.startswith(rivals) for w in users)]
        if not any(word.startswith(_ARCH_FLAGS) for word in users):
            known = [int(arch) for arch in re.findall(r"sm_(\d+)", _ask(self.path, "--list-gpu-code"))]
            ours += dict.fromkeys(self._target(capability, known) for capability in capabilities)
        return [*ours, *given]

    def library_flags(self, given: Sequence[str]) -> list[str]:
        """Those that make a shared library which keeps to its own symbols, and finds what it links to."""
        flags = ["-shared", "-Xcompiler=-fPIC", "-Xlinker=-Bsymbolic-functions,--no-undefined"]
        # gcc would share a static variable between two files' templates of one name. clang never does.
        if "clang" not in " ".join([*given, *(os.environ.get(name, "") for name in _VARIABLES[:3])]):
            flags.append("-Xcompiler=-fno-gnu-unique")
        # NVIDIA's wheels have lib, where their nvcc looks in lib64.
        own = [
            str(folder) for name in ("lib64", "lib") if (folder := self.path.parent.parent / name).is_dir()
        ]
        own = [folder for folder in own if os.path.exists(f"{folder}/libcudart_static.a")]
        folders = [*map(os.path.abspath, values_of("-L", given)), *own]
        return [*flags, *(f"-L{f}" for f in own), *(f'-Xlinker=-rpath,"{f}"' for f in folders)]

    def run(self, arguments: Sequence[str], scratch: Path, stop: threading.Event) -> tuple[bool, str, str]:
        """Whether it succeeded, its output and its messages. Its temporary files go into `scratch`."""
        with tempfile.TemporaryFile(dir=scratch) as out, tempfile.TemporaryFile(dir=scratch) as err:
            with subprocess.Popen(
                ["/bin/sh", "-c", _WHILE_WE_LIVE, "sh", self.path, *arguments],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                env=os.environ | {"TMPDIR": str(scratch)},
                start_new_session=True,
            ) as process:
                try:
                    while process.poll() is None:
                        if stop.wait(POLL_SECS):
                            raise Cancelled
                finally:
                    if process.poll() is None:
                        os.killpg(process.pid, signal.SIGKILL)
            out.seek(0)
            err.seek(0)
            return process.returncode == 0, os.fsdecode(out.read()), err.read().decode(errors="replace")

    def _target(self, capability: int, known: Sequence[int]) -> str:
        """The card's own machine code, or for a card newer than nvcc, PTX that the driver finishes."""
        if capability in known or not known:
            return f"-gencode=arch=compute_{specific(capability)},code=sm_{specific(capability)}"
        if older := [arch for arch in known if arch < capability]:
            return f"-gencode=arch=compute_{max(older)},code=compute_{max(older)}"
        raise CompileError(
            f"nvcc {self.version} cannot build for sm_{capability}. Put an older toolkit's nvcc on the path, "
            "or hide that GPU with CUDA_VISIBLE_DEVICES."
        )


def find() -> Nvcc:
    homes = [Path(home) for name in ("CUDA_HOME", "CUDA_PATH") if (home := os.environ.get(name))]
    wheels = [
        home for entry in sys.path for home in sorted(Path(entry).glob("nvidia/cu[0-9]*"), reverse=True)
    ]
    places = ["nvcc", *(str(home / "bin" / "nvcc") for home in (*homes, *wheels, USUAL_TOOLKIT))]
    found = next(filter(None, map(shutil.which, places)), None)
    if found is None:
        raise UsageError(
            "C++ is built with nvcc, which is not on the path, in CUDA_HOME or among the installed packages. "
            f"Install adaptbench's extra nvcc, or run {INSTALL}. A driver older than 580 needs the CUDA 12 "
            "toolkit instead."
        )
    # nvcc finds its toolkit from where it was called, so we follow a link to it, but not one to ccache.
    real = Path(found).resolve()
    path = real if real.name == "nvcc" else Path(found).absolute()
    return _at(path, path.stat().st_ctime_ns)


@cache
def _at(path: Path, changed_ns: int) -> Nvcc:
    """Asked once, since a benchmark may call cuda.build in every round."""
    version = re.search(r"\bV(\d+(?:\.\d+)+)", _ask(path, "--version"))
    if version is None:
        raise UsageError(f"{path} does not work: it gives no version when it is run with --version.")
    return Nvcc(path, version[1])


def for_preprocessing(flags: Sequence[str]) -> list[str]:
    """nvcc's -E and -M take one file and one target."""
    targets = [flag for flag in flags if flag.startswith("-gencode=")]
    return [f for f in flags if f not in targets[1:] and not SOURCE.fullmatch(f) and not _LINKED.fullmatch(f)]


def values_of(flag: str, words: Sequence[str]) -> list[str]:
    """What follows a flag such as -I, in the same word or the next."""
    pairs = zip(words, [*words[1:], ""], strict=False)
    return [word[len(flag) :].lstrip("=") or following for word, following in pairs if word.startswith(flag)]


def _ask(nvcc: Path, question: str) -> str:
    with suppress(OSError):
        done = subprocess.run([nvcc, question], stdin=subprocess.DEVNULL, capture_output=True)
        return done.stdout.decode(errors="replace")
    return ""
