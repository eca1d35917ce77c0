"""Whether the benchmarks need a GPU, as far as their text tells. Asking them takes a build of minutes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from adaptbench.cpp import gpus
from adaptbench.cpp.nvcc import SOURCE
from adaptbench.errors import NoGpuError
from adaptbench.settings import Settings
from adaptbench.sources.inventory import FOR_HOST_CODE
from adaptbench.sources.revision import git
from adaptbench.workers.gpus import survey

_DECLARES = re.compile(r"^(@(adaptbench|ab)\.benchmark\b|ADAPTBENCH(_TYPES|_PRODUCT)?\()", re.MULTILINE)
# The device by name, a device or keywords that are computed, or a declaration that may be left out.
_MAY_BE_ON_HOST = re.compile(r"""["']cpu["']|\bdevice\s*[=(]\s*[^\s"']|[(,]\s*\*\*|#\s*if""")


def require_gpu(files: Sequence[Path], root: Path, settings: Settings) -> None:
    """Raise if there is no GPU, and a benchmark is sure to need one."""
    # A library may be made of any of the project's sources.
    sources = [root / name for name in git.listed_files(root) if SOURCE.fullmatch(name)]
    needing = [file for file in files if _all_on_gpu(sources if file.suffix == ".so" else [file])]
    is_selective = settings.filter or settings.tag or settings.axis or settings.shard
    if needing and not (is_selective and len(needing) < len(files)) and not gpus.visible():
        try:
            survey([])  # for the cause
        except NoGpuError as error:
            raise NoGpuError(f"{needing[0]} needs a GPU. {str(error).rstrip('.')}.{FOR_HOST_CODE}") from None


def _all_on_gpu(files: Sequence[Path]) -> bool:
    with suppress(OSError):
        texts = list(filter(_DECLARES.search, (file.read_text("latin-1") for file in files)))
        return bool(texts) and not any(map(_MAY_BE_ON_HOST.search, texts))
    return False
