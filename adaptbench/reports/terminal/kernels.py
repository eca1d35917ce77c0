"""A call's kernels in words, the longest first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

from adaptbench.record.kernels import longest_first, short_names
from adaptbench.record.result import ResultView
from adaptbench.reports.terminal.screen import Line, Screen
from adaptbench.units import format_bytes, format_percent, format_time

if TYPE_CHECKING:
    from adaptbench.record.model import KernelRecord

Labels = Mapping[str, str]  # by signature

_KEY = (
    "Shares are of the kernels' total, which leaves out the gaps between them. A kernel's occupancy is the "
    "most that its block, registers and shared memory allow, however small the grid."
)


def labels(results: Iterable[ResultView]) -> Labels:
    signatures = list({kernel["name"]: None for r in results for kernel in r.record["kernels"] or ()})
    return dict(zip(signatures, short_names(signatures), strict=True))


def were_timed(result: ResultView) -> bool:
    """Whether its time comes from its kernels' own, as the user asked, so that its row names them."""
    return result.record["method"]["timer"] == "cupti" and bool(result.record["kernels"])


def in_brief(result: ResultView, names: Labels, width: int) -> str:
    """'62% 4 × Onesweep, 20% Histogram, 3 more': as many as fit, and at least one."""
    shares = _shares(result)
    parts = [f"{share} {_launched(k, names)}" if shares[1:] else _launched(k, names) for share, k in shares]
    text = ""
    for count in range(1, len(parts) + 1):
        longer = ", ".join(parts[:count]) + (f", {len(parts) - count} more" if parts[count:] else "")
        if text and cell_len(longer) > width:
            break
        text = longer
    return text


def in_full(result: ResultView, names: Labels, most: int) -> Iterator[str]:
    shares = _shares(result)
    for share, kernel in shares[:most]:
        title = f"{share} {format_time(kernel['time_secs'])} {_launched(kernel, names)}"
        yield ": ".join(filter(None, (title, _launch_figures(kernel))))
    if shares[most:]:
        yield f"… and {len(shares) - most:,} more kernels"


def lines(results: Sequence[ResultView], screen: Screen) -> Iterator[Line]:
    """For --kernels."""
    yield []
    if not (names := labels(results)):
        yield from screen.paragraph("No kernels were recorded: that takes a GPU run, and CUPTI.", "dim")
        return
    yield [("Kernels", "bold")]
    for result in results:
        if shares := _shares(result):
            yield from screen.paragraph(screen.name(result.name), hang=2)
        for share, kernel in shares:
            title = f"{share:>6}  {format_time(kernel['time_secs']):>8}  {_launched(kernel, names)}"
            yield from screen.paragraph(title, hang=18)
            if figures := _launch_figures(kernel):
                yield from screen.paragraph(figures, "dim", indent=min(18, screen.width // 4))
    yield from screen.paragraph(_KEY, "dim")


def _shares(result: ResultView) -> list[tuple[str, "KernelRecord"]]:
    kernels = longest_first(result.record["kernels"] or ())
    total_secs = sum(kernel["time_secs"] for kernel in kernels) or 1.0
    return [(format_percent(100 * kernel["time_secs"] / total_secs), kernel) for kernel in kernels]


def _launched(kernel: "KernelRecord", names: Labels) -> str:
    count = kernel["launches_per_call"]
    return names[kernel["name"]] if count == 1 else f"{count:.4g} × {names[kernel['name']]}"


def _launch_figures(kernel: "KernelRecord") -> str:
    def dimensions(sizes: list[int]) -> str:
        return "×".join(map(str, sizes)).removesuffix("×1").removesuffix("×1")

    parts = (
        (grid := kernel["grid"]) and f"grid {dimensions(grid)}",
        (block := kernel["block"]) and f"block {dimensions(block)}",
        (registers := kernel["registers_per_thread"]) and f"{registers} registers",
        (shared := kernel["shared_bytes"]) and f"{format_bytes(shared)} shared",
        (local := kernel["local_bytes"]) and f"{format_bytes(local)} local",
        (occupancy := kernel["occupancy_percent"]) and f"occupancy {format_percent(occupancy)}",
    )
    return ", ".join(str(part) for part in parts if part)
