"""Where the working tree's new files were in the revision, and which of them a compiler has made."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

NATIVE = re.compile(r"\.(pyx|pxd|cuh?|[ch]([ch]|pp|xx)?|in[cl]|[it]pp|rs)$")  # what a compiler reads
_DEFINITION = re.compile(rb"(def|class) |.*__global__")
# ELF (libraries, objects, programs and cubins), a static library, and a fatbin.
_COMPILED_STARTS = (b"\x7fELF", b"!<arch>", b"\x50\xed\x55\xba")
_COMPILED_SUFFIXES = (".ptx", ".ltoir", ".ll", ".bc", ".pyc", ".whl")
_LARGEST_COMPARED_BYTES = 1 << 20  # A larger file is data, and is known by its name alone.


def is_compiled(file: Path) -> bool:
    with suppress(OSError), open(file, "rb") as contents:
        return file.suffix in _COMPILED_SUFFIXES or contents.read(8).startswith(_COMPILED_STARTS)
    return False


def find_origins(new: Collection[str], changed: Collection[str], base: Path, working: Path) -> dict[str, str]:
    """Of the revision's `changed` files, the one that each new file was renamed from or split off.

    That file has lost most of what the new one holds, had its name in a folder that has gone, or has gone
    from beside it. Git's own search leaves out untracked files, and small ones with a large edit.
    """
    suffixes = {Path(name).suffix for name in new}
    losers, moved = defaultdict(list), defaultdict(list)  # by a suffix and a line; by a file's name
    gone = defaultdict(list)  # by a folder and a suffix
    for old in sorted(changed):
        if (suffix := Path(old).suffix) in suffixes and (base / old).is_file():
            for line in lost_lines(base / old, working / old):
                losers[suffix, line].append(old)
            if not (working / old).exists():
                gone[Path(old).parent, suffix].append(old)
            if _has_gone(working / old):
                moved[Path(old).name].append(old)
    origins = {}
    for name in new:
        path, lines, common = Path(name), _lines(working / name), Counter[str]()
        for line in lines:
            common.update(dict.fromkeys(losers[path.suffix, line], len(line)))
        half = sum(map(len, lines)) / 2  # the share at which git sees a rename
        found = moved[path.name] or sorted(old for old in common if common[old] > half)
        beside = (old for old in gone[path.parent, path.suffix] if _is_rewritten(base / old, working / name))
        if found := found or list(beside):
            origins[name] = max(found, key=common.__getitem__)
    return origins


def lost_lines(before: Path, after: Path) -> set[bytes]:
    return _lines(before) - _lines(after)


def _is_rewritten(old: Path, new: Path) -> bool:
    """Code must define a name that the other did. Data has no such sign."""
    before, after = (
        {line.partition(b"(")[0] for line in _lines(file) if _DEFINITION.match(line)} for file in (old, new)
    )
    return bool(before & after) or not (new.suffix == ".py" or NATIVE.search(new.name))


def _has_gone(file: Path) -> bool:
    """Whether its folder has. One that was moved by git can leave its __pycache__ behind."""
    return all(other.name == "__pycache__" for other in file.parent.glob("*"))


def _lines(file: Path) -> set[bytes]:
    with suppress(OSError):
        if file.stat().st_size <= _LARGEST_COMPARED_BYTES:
            return set(map(bytes.strip, file.read_bytes().splitlines()))
    return set()
