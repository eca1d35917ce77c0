"""The built-in suite: two ordinary benchmark files, of which `run` takes the one that fits the machine."""

from pathlib import Path

GPU_SUITE = Path(__file__).with_name("bench_gpu.py")
HOST_SUITE = Path(__file__).with_name("bench_host.py")
