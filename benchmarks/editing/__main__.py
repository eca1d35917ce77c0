"""How soon `diff` and `diff --watch` answer an edit, for three sizes of one kernel, alone and among 200."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks import output
from benchmarks.editing.commands import Command, Project
from benchmarks.fresh import Row

# The kernel's steps, of which 1000 are committed; the right verdict; and the target in seconds.
EDITS = {
    "diff, unchanged": (1000, "same", 7),
    "diff, 20% faster": (800, "faster", 7),
    "--watch, 20% faster": (790, "faster", 3),  # not 800, which has been compiled
    "--watch, unchanged": (1000, "same", 3),
    "--watch, 1% slower, at a 0.5% threshold": (1010, "slower", 10),
    "diff --changed-only, 3 of 200 changed": (800, "faster", None),
    "diff, 3 of 200 changed": (800, "faster", None),
}
SECTIONS = ["diff", "watch", "small", "changed-only", "full"]
THREE = ("--filter", "chain")
HALF = 500  # steps: a gross change, so that a watch's first answer takes one pass


def main() -> int:
    parser = output.parser("editing", __doc__)
    add = parser.add_argument
    add("--device", choices=["gpu", "cpu"], default="gpu", help="the host has no time targets")
    add("--only", type=output.some_of(SECTIONS), default=",".join(SECTIONS), help="the sections")
    add("--limit-secs", type=output.positive, default=240, help="for all; what is left is not measured")
    args = parser.parse_args()
    deadline = time.monotonic() + args.limit_secs
    figures: dict[str, Row] = {}
    errors = []

    def answer(name: str, command: Command) -> None:
        figures[name] = row = command.answer(deadline - time.monotonic())
        progress = [line for line in row["lines"] if "Comparing" in line or " after " in line]
        print(f"{name}: {row['secs']:.1f} s", *progress[:6], sep="\n  ", file=sys.stderr, flush=True)

    def once(name: str, *flags: str) -> None:
        project.save(EDITS[name][0])
        with project.started(*flags) as command:
            answer(name, command)

    def watch(names: list[str], *flags: str) -> None:
        project.save(HALF if args.device == "gpu" else HALF // 2)  # On the host, gross is three times.
        with project.started("--watch", *THREE, *flags) as command:
            answer(f"before {names[0]}", command)
            for name in names:
                project.save(EDITS[name][0])
                answer(name, command)

    with tempfile.TemporaryDirectory() as folder:
        project, names = Project(Path(folder), args.device), list(EDITS)
        # A watch comes first: its first answer, which has no target, fills the caches as a day's work would.
        steps = [
            ("watch", lambda: watch(names[2:4])),
            *(("diff", lambda name=name: once(name, *THREE)) for name in names[:2]),
            ("small", lambda: watch(names[4:5], "--threshold-percent", "0.5")),
            ("changed-only", lambda: once(names[5], "--changed-only")),
            ("full", lambda: once(names[6])),
        ]
        for section, step in steps:
            try:
                if section in args.only and time.monotonic() < deadline:
                    step()
            except RuntimeError as error:
                errors.append(f"{section}: {error}")

    targets = []
    for name, (_, verdict, secs) in EDITS.items():
        row = figures.get(name, {"secs": None, "verdicts": []})
        if args.device == "gpu" and secs:
            targets.append(output.at_most(name, row["secs"], secs, "{:.1f} s"))
        right = row["verdicts"].count(verdict)
        targets.append(output.at_least(f"{name}: called {verdict}", right, 3 * (name in figures), 1))
    few, full = (figures.get(name, {}).get("secs") for name in names[5:])
    if args.device == "gpu" and few and full:
        why = f"({few:.1f} s against {full:.1f} s)"
        targets.append(output.at_most("--changed-only over the full diff", few / full, 0.2, "{:.2f}", why))
    output.save(
        args.out / "editing.json", {"device": args.device, "answers": figures, "errors": errors}, targets
    )
    return output.conclude(targets, errors)


if __name__ == "__main__":
    sys.exit(main())
