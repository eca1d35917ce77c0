"""What every script shares: its arguments, its one JSON file, and its table of targets."""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Target:
    """`met` is None where a figure that it needs was not measured."""

    name: str
    measured: str
    wanted: str
    met: bool | None


def at_most(name: str, value: float | None, limit: float | None, form: str, why: str = "") -> Target:
    """A target that holds `value` to `limit`, both shown by the format string `form`."""
    met = None if value is None or limit is None else value <= limit
    return Target(name, shown(value, form), f"≤ {shown(limit, form)} {why}".strip(), met)


def at_least(name: str, count: int, total: int, share: float) -> Target:
    """A target that wants `count` to be `share` of `total` or more."""
    if not total:
        return Target(name, "-", f"≥ {share:.0%}", None)
    return Target(name, f"{count} of {total}", f"≥ {share:.0%}", count / total >= share)


def within(name: str, value: float | None, truth: float, share: float, form: str, why: str) -> Target:
    """A target that wants `value` to lie within `share` of `truth`."""
    wanted = f"{form.format(truth)} ± {share:.0%} ({why})"
    if value is None:
        return Target(name, "-", wanted, None)
    off = f" ({value / truth - 1:+.1%})" if truth else ""
    return Target(name, form.format(value) + off, wanted, bool(abs(value - truth) <= share * truth))


def shown(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        prog=f"python -m benchmarks.{name}",
        description=description,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    result.add_argument(
        "--out", type=Path, default=Path(__file__).with_name("out"), metavar="DIR", help=f"for {name}.json"
    )
    return result


def some_of(known: Iterable[str]) -> Callable[[str], list[str]]:
    """An argument's type: names with commas between them."""
    names = list(known)

    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in names]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(names)}")
        return text.split(",")

    return parse


def positive(text: str) -> int:
    """An argument's type: a count of one or more."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def checkout(text: str) -> Path:
    """An argument's type: the root of another checkout of adaptbench."""
    if not Path(text, "adaptbench", "__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{text!r} holds no package adaptbench")
    return Path(text).resolve()


def save(path: Path, figures: dict[str, Any], targets: Sequence[Target] = ()) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    document = figures | {"targets": [asdict(target) for target in targets]}
    path.write_text(json.dumps(document, default=float) + "\n")


def print_table(rows: Sequence[Sequence[str]], left: int = 1) -> None:
    """Print rows under the first, with `left` columns aligned left and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(widths[i]) if i < left else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        print("  ".join(cells).rstrip())
    print(flush=True)


def conclude(targets: Sequence[Target], errors: Sequence[str]) -> int:
    """Print the targets and the errors. The exit code is 1 if one was missed or anything failed."""
    words = {True: "met", False: "MISSED", None: "not measured"}
    rows = [(target.name, target.measured, target.wanted, words[target.met]) for target in targets]
    print_table([("target", "measured", "wanted", ""), *rows], left=4)
    for error in dict.fromkeys(errors):
        print(f"FAILED {error[:400]}")
    return int(bool(errors) or any(target.met is False for target in targets))


def run_sections(names: Iterable[str], run: Callable[[str], tuple[Any, list[Target]]], path: Path) -> int:
    """Run each, whatever becomes of the others, save their figures, and return the exit code."""
    figures, targets, errors = {}, [], []
    for name in names:
        try:
            figures[name], own = run(name)
            targets += own
        except Exception as error:
            errors.append(f"{name}: {error!r}")
    save(path, figures, targets)
    return conclude(targets, errors)
