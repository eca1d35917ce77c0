"""The tools that are compared, and which of them may share a process."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    label: str
    heading: str  # for narrow columns
    cold: bool  # which reference it is held to
    peer: bool
    process: str


# A process runs its tools in this order. NVBench can run once in a process, and goes last.
TOOLS = {
    "reference": Tool("CUPTI reference", "ref", True, False, "reference"),
    "reference-hot": Tool("CUPTI reference, hot", "ref", False, False, "reference"),
    "adaptbench": Tool("adaptbench", "ours", True, False, "ours"),
    "adaptbench-hot": Tool("adaptbench --hot", "ours", False, False, "ours"),
    "adaptbench-cupti": Tool("adaptbench --timer cupti", "cupti", True, False, "cupti"),
    "do_bench": Tool("Triton do_bench", "do_bench", True, True, "quick"),
    "do_bench_cudagraph": Tool("Triton do_bench_cudagraph", "graph", False, True, "quick"),
    "nvbench-entropy": Tool("NVBench, entropy", "entropy", True, True, "quick"),
    "torch": Tool("torch.utils.benchmark", "torch", False, True, "slow"),
    "cupyx": Tool("cupyx.profiler.benchmark", "cupyx", False, True, "slow"),
    "nvbench": Tool("NVBench, default", "nvbench", True, True, "slow"),
    "primbench": Tool("Primbench's protocol, rebuilt", "prim", True, True, "primbench"),
}

REFERENCES = {True: "reference", False: "reference-hot"}
SET_TITLES = {"ten": "the ten", "library": "library kernels"}

# The two tools whose wall time --cap-secs limits, and the limit that each has by itself.
CAPPED = {"nvbench": "15 s", "cupyx": "10,000 calls"}
