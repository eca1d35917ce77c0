"""The tools that are compared, and which of them may share a process."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    label: str
    heading: str  # for narrow columns
    flush: str  # how it clears the cache, which picks the reference that it is held to
    peer: bool
    process: str

    @property
    def cold(self) -> bool:
        return self.flush != "none"


# A process runs its tools in this order. NVBench can run once in a process, and goes last.
TOOLS = {
    "reference": Tool("CUPTI reference", "ref", "read", False, "reference"),
    "reference-hot": Tool("CUPTI reference, hot", "ref", "none", False, "reference"),
    "reference-triton": Tool("CUPTI reference, Triton's flush", "ref T", "triton", False, "reference"),
    "reference-nvbench": Tool("CUPTI reference, NVBench's flush", "ref N", "nvbench", False, "reference"),
    "reference-primbench": Tool(
        "CUPTI reference, Primbench's flush", "ref P", "primbench", False, "reference"
    ),
    "adaptbench": Tool("adaptbench", "ours", "read", False, "ours"),
    "adaptbench-hot": Tool("adaptbench --hot", "ours", "none", False, "ours"),
    "adaptbench-do_bench": Tool("adaptbench do_bench", "our do_b", "read", False, "ours"),
    "other": Tool("other checkout", "other", "read", False, "other"),
    "other-hot": Tool("other checkout --hot", "other", "none", False, "other"),
    "other-do_bench": Tool("other checkout do_bench", "other do_b", "read", False, "other"),
    "adaptbench-cupti": Tool("adaptbench --timer cupti", "cupti", "read", False, "cupti"),
    "do_bench": Tool("Triton do_bench", "do_bench", "triton", True, "quick"),
    "do_bench_cudagraph": Tool("Triton do_bench_cudagraph", "graph", "none", True, "quick"),
    "nvbench-entropy": Tool("NVBench, entropy", "entropy", "nvbench", True, "quick"),
    "torch": Tool("torch.utils.benchmark", "torch", "none", True, "slow"),
    "cupyx": Tool("cupyx.profiler.benchmark", "cupyx", "none", True, "slow"),
    "nvbench": Tool("NVBench, default", "nvbench", "nvbench", True, "slow"),
    "primbench": Tool("Primbench's protocol, rebuilt", "prim", "primbench", True, "primbench"),
}

REFERENCES = {about.flush: tool for tool, about in TOOLS.items() if about.process == "reference"}
# Those of ours that --against also runs from another checkout, and their names there.
OTHERS = {"adaptbench": "other", "adaptbench-hot": "other-hot", "adaptbench-do_bench": "other-do_bench"}
CHOICES = [tool for tool, about in TOOLS.items() if about.process not in ("reference", "other")]
SET_TITLES = {"ten": "the ten", "library": "library kernels"}

# The two tools whose wall time --cap-secs limits, and the limit that each has by itself.
CAPPED = {"nvbench": "15 s", "cupyx": "10,000 calls"}
