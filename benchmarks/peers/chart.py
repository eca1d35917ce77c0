"""The README's chart: each tool's error and wall time."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.peers.summary import Readings, Score
from benchmarks.peers.tools import SET_TITLES, TOOLS

OURS, PEER, INK, FAINT = "#1f6feb", "#aab2bd", "#1f2328", "#59636e"
STYLE = {"font.size": 10, "text.color": INK, "svg.hashsalt": "peers"}

Line = tuple[float, str, dict[str, Score]]  # its height, the tool, and its score on each set


def draw(readings: Readings, gpu: str, path: Path) -> bool:
    """Write the chart in the format of the path's suffix. False if no tool has an error to draw."""
    homes = [home for home in SET_TITLES if readings.workloads(home)]
    lines, headings = _lines(readings, homes)
    if not lines:
        return False
    depth = lines[-1][0] + 0.7
    with rc_context(STYLE):
        figure = Figure(figsize=(4.8 + 2.7 * len(homes), 1.2 + 0.29 * depth), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.12, h_pad=0.1)
        panels = figure.subplots(1, len(homes) + 1, sharey=True)
        for panel, home in zip(panels, homes, strict=False):
            errors = [100 * (scores[home].error or 0) for _, _, scores in lines]
            labels = [f"{error:.1f}%" if error < 10 else f"{error:.0f}%" for error in errors]
            count = len(readings.workloads(home))
            kind = "basic workloads" if home == "ten" else SET_TITLES[home]
            _bars(panel, f"Mean error\n{count} {kind}", lines, errors, labels)
        walls = [sum(score.wall_secs for score in scores.values()) for _, _, scores in lines]
        labels = [_wall_label(wall, scores) for wall, (_, _, scores) in zip(walls, lines, strict=True)]
        _bars(panels[-1], f"Wall time\nall {len(readings.workloads())}", lines, walls, labels)
        ticks = {height: TOOLS[tool].label for height, tool, _ in lines} | headings
        panels[0].set_yticks(list(ticks), list(ticks.values()))
        ours = {height for height, tool, _ in lines if not TOOLS[tool].peer}
        for height, label in zip(ticks, panels[0].get_yticklabels(), strict=True):
            label.set_color(OURS if height in ours else INK)
            label.set_fontweight("bold" if height in headings else "normal")
        panels[0].set_ylim(depth, -0.3)
        note = f"{gpu}. Error is against CUPTI's timestamps, after each tool's own flush. Shorter is better."
        figure.supxlabel(note, fontsize=9, color=FAINT)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=160, facecolor="white", metadata={"Date": None})
    return True


def _lines(readings: Readings, homes: list[str]) -> tuple[list[Line], dict[float, str]]:
    lines: list[Line] = []
    headings, height = {}, 0.0
    for cold, heading in ((True, "Cold cache"), (False, "Hot cache")):
        group = {}
        for tool, about in TOOLS.items():
            scores = {home: score for home in homes if (score := readings.score(tool, home))}
            whole = sum(score.complete and score.error is not None for score in scores.values()) == len(homes)
            if scores and whole and about.cold == cold and about.process not in ("reference", "other"):
                group[tool] = scores
        if group:
            headings[height] = heading
            order = sorted(group, key=lambda tool: sum(score.error or 0 for score in group[tool].values()))
            lines += [(height + 1 + rank, tool, group[tool]) for rank, tool in enumerate(order)]
            height += len(group) + 1.4
    return lines, headings


def _wall_label(wall_secs: float, scores: dict[str, Score]) -> str:
    bound = "≥ " if any(score.capped for score in scores.values()) else ""
    return f"{bound}{wall_secs:.{2 if wall_secs < 10 else 0}f} s"


def _bars(panel: Axes, title: str, lines: list[Line], values: list[float], labels: list[str]) -> None:
    colours = [PEER if TOOLS[tool].peer else OURS for _, tool, _ in lines]
    bars = panel.barh([height for height, _, _ in lines], values, height=0.68, color=colours)
    panel.bar_label(bars, labels, padding=4, fontsize=9)
    panel.set_title(title, loc="left", fontsize=10, fontweight="bold")
    panel.set(xlim=(0, 1.3 * max(values) or 1), xticks=[])
    panel.tick_params(length=0, pad=8)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
    panel.spines["left"].set(color=PEER, zorder=0)
