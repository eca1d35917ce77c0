"""How much of a candidate's GPU time is in kernels that it has written itself."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from adaptbench.record.kernels import short_names
from adaptbench.record.model import KernelRecord

# Whatever a candidate's text says, these are PyTorch's, Inductor's or a library's.
_FOREIGN = re.compile(r"\bat::|at_cuda_detail|cutlass_\d|^triton_[a-z]{3}_fused|^\[")
_TEMPLATES = re.compile(r"\b(cutlass|cub|thrust)::")  # whose kernels bear none of the candidate's names
_SOURCES = (".py", ".cu", ".cuh", ".cpp", ".h", ".ptx")


def own_percent(kernels: Sequence[KernelRecord] | None, file: Path) -> float | None:
    if not kernels or not (total_secs := sum(kernel["time_secs"] for kernel in kernels)):
        return None
    text = _text_of(file)

    def is_own(name: str) -> bool:
        word, library = re.split(r"\W", short_names([name])[0])[0], _TEMPLATES.search(name)
        is_named = library[0] in text if library else re.search(rf"(\b|\\n){re.escape(word)}\b", text)
        return bool(is_named) and not _FOREIGN.search(name)

    return 100 * sum(kernel["time_secs"] for kernel in kernels if is_own(kernel["name"])) / total_secs


def _text_of(file: Path) -> str:
    """With that of the sources beside it that it names."""
    texts = []
    with suppress(OSError):
        texts.append(own := file.read_text("latin-1"))
        for other in file.parent.iterdir():
            named = rf"(from|import) +{re.escape(other.stem)}\b|{re.escape(other.name)}"
            if other.suffix in _SOURCES and other.stem in own and re.search(named, own):
                texts.append(other.read_text("latin-1"))
    return "\n".join(texts)
