"""Compiles CUDA C++ with NVRTC, which needs no GPU, and keeps the results on disk."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from adaptbench.backends.cuda import disk_cache
from adaptbench.backends.cuda.driver import libraries
from adaptbench.errors import CompileError, NoGpuError

# A name expression over this comes back mangled with one number for each of the kernel's parameters:
# ten times its size, plus its kind. So arguments are converted to the types that the kernel declares.
_SIGNATURE_SOURCE = """
namespace adaptbench_signature {
template <class T> struct kind { static const int value = __is_class(T) || __is_union(T) ? 0 : 1; };
template <class T> struct kind<T*> { static const int value = 3; };
template <> struct kind<float> { static const int value = 2; };
template <> struct kind<double> { static const int value = 2; };
template <int... Codes> struct codes {};
template <class... T> __device__ codes<(10 * int(sizeof(T)) + kind<T>::value)...> of(void (*)(T...));
template <class T> __device__ int tag = 0;
}
"""
_KINDS = ("struct", "integer", "float", "pointer")
_INCLUDE = re.compile(r'^\s*#\s*include\s*(?:["<]([^">\n]+)[">]|(\w))', re.MULTILINE)
_ARCH_OPTIONS = ("-arch", "--gpu-architecture")


@dataclass(frozen=True)
class Parameter:
    kind: str
    size: int


@dataclass(frozen=True)
class Compiled:
    image: bytes
    symbol: bytes
    parameters: tuple[Parameter, ...]


@cache
def _bindings() -> Any:
    # The bindings take the copy that is already loaded. Left alone, they may take one too new for the driver.
    libraries.load_toolkit("nvrtc")
    try:
        nvrtc = import_module("cuda.bindings.nvrtc")
        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError):
        raise NoGpuError(
            "NVRTC, the run-time CUDA compiler, was not found. Install adaptbench with its extra cu13 "
            "(nvidia-cuda-nvrtc), or cu12 (nvidia-cuda-nvrtc-cu12) for a driver older than 580."
        ) from None
    return nvrtc


def version() -> str:
    _, major, minor = _bindings().nvrtcVersion()
    return f"{major}.{minor}"


def build(
    source: str, name: str, capability: int, options: Sequence[str] = (), file: Path | None = None
) -> Compiled:
    """Compile the kernel `name`. Headers are also looked for beside `file`, where the source came from."""
    options = [*options, *([f"-I{file.parent}"] if file else [])]
    if not any(option.startswith(_ARCH_OPTIONS) for option in options):
        options.append(f"-arch={_target(capability)}")
    headers = _own_headers(source, options)
    # Looking for the toolkit can start a process, which our own kernels should not wait for.
    needs_toolkit = headers is None or _includes_others(source, headers)
    toolkit = [f"-I{folder}" for folder in libraries.toolkit_includes()] if needs_toolkit else []
    key = (_SIGNATURE_SOURCE, version(), source, name, options, toolkit, headers)
    stored = None if headers is None else disk_cache.read("kernels", key)
    if stored is None:
        stored = b"\n".join(_compile(source, name, [*options, *toolkit], str(file or "kernel.cu")))
        if headers is not None:
            disk_cache.write("kernels", key, stored)
    symbol, signature, image = stored.split(b"\n", 2)
    codes = map(int, re.findall(rb"Li(\d+)E", signature))
    return Compiled(image, symbol, tuple(Parameter(_KINDS[code % 10], code // 10) for code in codes))


def _target(capability: int) -> str:
    """The card's own machine code, or for a card newer than NVRTC, PTX that the driver finishes."""
    known = _bindings().nvrtcGetSupportedArchs()[1]
    older = [arch for arch in known if arch <= capability]
    if not older:
        raise NoGpuError(
            f"NVRTC {version()} cannot compile for sm_{capability}. Use adaptbench's extra cu12."
        )
    return f"sm_{capability}" if capability in known else f"compute_{max(older)}"


def _own_headers(source: str, options: Sequence[str]) -> dict[str, str] | None:
    """The text of the user's headers, so that an edit to one is seen. None if that cannot be known."""
    folders = []
    for option in options:
        if named := re.fullmatch(r"(?:-I|--include-path=)\s*(.+)", option):
            folders.append(Path(named[1]))
        elif option.startswith(("-I", "-include", "--pre-include", "--include-path")):
            return None
    headers: dict[str, str] = {}
    pending = [(source, Path())]
    while pending:
        text, home = pending.pop()
        for included, macro in _INCLUDE.findall(text):
            if macro:
                return None
            for path in ((folder / included).resolve() for folder in (home, *folders)):
                if str(path) not in headers and path.is_file():
                    headers[str(path)] = path.read_text("latin-1")
                    pending.append((headers[str(path)], path.parent))
    return headers


def _includes_others(source: str, headers: dict[str, str]) -> bool:
    """Whether any header that is named is not among the user's own."""
    named = {name for text in (source, *headers.values()) for name, _ in _INCLUDE.findall(text)}
    return not all(any(path.endswith(f"/{name}") for path in headers) for name in named)


def _compile(source: str, name: str, options: Sequence[str], filename: str) -> tuple[bytes, bytes, bytes]:
    """The kernel's symbol, its mangled signature and the image."""
    nvrtc = _bindings()
    expressions = [f"&{name}", f"&adaptbench_signature::tag<decltype(adaptbench_signature::of(&{name}))>"]
    _, program = nvrtc.nvrtcCreateProgram(
        f"{source}\n{_SIGNATURE_SOURCE}".encode(), filename.encode(), 0, [], []
    )

    def fetch(what: str) -> bytes:
        buffer = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1])
        if buffer:
            getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return bytes(buffer)

    try:
        for expression in expressions:
            nvrtc.nvrtcAddNameExpression(program, expression.encode())
        (code,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if code:
            raise CompileError(_explain(fetch("ProgramLog").decode(errors="replace") or code.name, name))
        symbol, signature = (nvrtc.nvrtcGetLoweredName(program, e.encode())[1] for e in expressions)
        return symbol, signature, fetch("CUBIN") or fetch("PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _explain(log: str, name: str) -> str:
    """The compiler's log, without the errors in our name expressions, which only follow from the user's."""
    messages = log.strip("\0\n ").split("\n\n")
    ours = [message for message in messages if message.startswith("__nv_name_map")]
    theirs = [
        message for message in messages if message not in ours and "detected in the comp" not in message
    ]
    if ours and not any("error" in message for message in theirs):
        cause = ours[0].splitlines()[0].split(": ", 2)[-1].rstrip(".")
        return f"The source has no single __global__ function {name!r}: {cause}."
    return f"{name} did not compile:\n" + "\n\n".join(theirs or messages)
