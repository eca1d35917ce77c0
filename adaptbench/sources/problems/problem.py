"""What the judge needs of a problem, whatever its format."""

import hashlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from adaptbench.errors import UsageError
from adaptbench.record.capture_model import Touch
from adaptbench.suite.importing import run_file

Function = Callable[..., object]

_MOST_BYTES = 64 << 20  # of a description. The largest that we know of has under one.


@dataclass(frozen=True)
class Stated:
    """A tolerance that the problem states."""

    rtol: float
    atol: float
    least_share: float = 1.0  # of the elements, that must be within it
    most_error: float | None = None  # for the others


@dataclass(frozen=True)
class Workload:
    label: str  # empty if the problem has no others
    given: Any = None  # as its file has it
    is_timed: bool = True  # or only checked
    tolerance: Stated | None = None
    calls: int | None = None  # in one step of the model that it was captured from
    warmth: Sequence[Touch] = ()  # the cache as that leaves it


class Entrant(NamedTuple):
    """A candidate, ready to be called."""

    function: Function
    takes_outputs: bool = False  # as its last arguments


class Problem(ABC):
    """Only workers call the methods that take a `device`, which is PyTorch's name for it."""

    format: str
    name: str
    files: list[Path]  # that it consists of
    workloads: list[Workload]

    def candidates_in(self, folder: Path) -> list[Path]:
        return sorted(file for file in folder.glob("[!._]*.py") if os.path.isfile(file))

    def solution_name(self, file: Path) -> str | None:
        """What a candidate calls itself, if it says."""
        return None

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Import its code, once in each process. It may put files in `folder`."""

    @abstractmethod
    def reference(self, device: Any) -> Function: ...

    @abstractmethod
    def candidate(self, file: Path, folder: Path, device: Any) -> Entrant:
        """It is built in `folder`."""

    @abstractmethod
    def make_inputs(self, workload: Workload, seed: int, device: Any) -> tuple[object, ...]:
        """The global generators have been given that seed."""

    @property
    def own_check(self) -> Callable[[tuple[object, ...], object], str] | None:
        """From the arguments and the output to what is wrong, if the problem judges that itself."""
        return None


def label_of(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def read_bytes(file: Path) -> bytes:
    with reading(file), open(file, "rb") as opened:
        if len(data := opened.read(_MOST_BYTES + 1)) > _MOST_BYTES:
            raise ValueError(f"It is larger than {_MOST_BYTES >> 20} MiB")
    return data


@contextmanager
def reading(where: object) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {where}: {getattr(error, 'strerror', None) or error}.") from None


def lay_out(folder: Path, files: Mapping[str, bytes]) -> None:
    """A file that is already there keeps its date, or it would be built again."""
    for name, contents in files.items():
        if not (file := folder / name).resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"The path {name} leads out of its folder.")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)


def imported(file: Path, names: Mapping[str, object] | None = None) -> ModuleType:
    """Under a name that no other module has, with the modules beside it importable."""
    sys.path.append(str(file.parent))
    return run_file(f"judged_{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}", file, names)


def defined(module: ModuleType, name: str) -> Any:
    if not callable(found := getattr(module, name, None)):
        raise UsageError(f"{Path(getattr(module, '__file__', 'The library')).name} defines no {name}.")
    return found
