"""Whether an operation alone takes as long as inside its model, and whether a predicted gain comes true."""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import adaptbench as ab
from benchmarks import output
from benchmarks.output import Target

MODELS = ("decode", "prefill", "training", "resnet")
SECTIONS = (*MODELS, "gains")
Found = tuple[Any, list[Target]]


def _model(name: str) -> Found:
    from benchmarks.models import steps

    step = getattr(steps, name)()
    step()
    began = time.perf_counter()
    found = ab.capture(step)
    secs, rows = time.perf_counter() - began, found.rows()
    print(f"{name}\n{found}\n")
    alone = [row for row in rows if row["alone_secs"] is not None]
    inside_secs, rows_secs = (sum(row["in_model_secs"] for row in own) for own in (alone, rows))
    error = sum(abs(row["alone_secs"] - row["in_model_secs"]) for row in alone) / inside_secs
    why = f"({inside_secs / rows_secs:.0%} of the time was replayed)"
    return found.record, [
        output.at_most(f"{name}: alone against inside", error, 0.07, "{:.1%}", why),
        output.within(
            f"{name}: the rows' sum",
            1e3 * rows_secs,
            1e3 * found.kernel_secs,
            0.05,
            "{:.3f} ms",
            "its kernels",
        ),
        output.at_most(f"{name}: a capture of {len(rows)} kinds", secs, 10, "{:.1f} s"),
    ]


def _gains() -> Found:
    """The judge's prediction for a fused module, against Llama's prefill with and without it."""
    from transformers.models.llama import modeling_llama

    from benchmarks.examples.model import fused_norm
    from benchmarks.models import fused_swiglu, steps

    forwards = {
        "LlamaRMSNorm": (fused_norm, lambda self, x: fused_norm.run(x, self.weight)),
        "LlamaMLP": (
            fused_swiglu,
            lambda self, x: fused_swiglu.run(
                self.gate_proj.weight, x, self.up_proj.weight, self.down_proj.weight
            ),
        ),
    }
    step, figures, targets = steps.prefill(), {}, []
    with tempfile.TemporaryDirectory() as folder:
        (found := ab.capture(step)).save(folder)
        most = {row["module"]: row["gain_secs"] for row in found.rows(by="module")}
        for name, (candidate, forward) in forwards.items():
            with ab.Judge(Path(folder, name), repeat=1) as judge:
                judged = judge.submit(candidate.__file__)
            if judged.saved_secs is None:
                raise RuntimeError(f"{name}: {judged.details or judged.reason}")
            fused = patch.object(getattr(modeling_llama, name), "forward", forward)(lambda: step())
            results = ab.compare({"eager": step, "fused": fused}).results
            gain_secs = results["eager"].seconds - results["fused"].seconds
            figures[name] = {
                "judged_secs": judged.saved_secs,
                "gain_secs": gain_secs,
                "most_secs": most[name],
            }
            times = 1e6 * judged.saved_secs, 1e6 * gain_secs
            targets.append(output.within(f"a fused {name} saves", *times, 0.2, "{:.0f} µs", "in the step"))
    return figures, targets


def main() -> int:
    parser = output.parser("models", __doc__)
    parser.add_argument("--only", type=output.some_of(SECTIONS), help="the sections")
    args = parser.parse_args()
    return output.run_sections(
        args.only or SECTIONS,
        lambda name: _model(name) if name in MODELS else _gains(),
        args.out / "models.json",
    )


if __name__ == "__main__":
    sys.exit(main())
