import numpy as np
import pytest

from adaptbench import cuda

SPIN = """
__global__ void spin(unsigned long long ns) {
    unsigned long long started, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(started));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - started < ns);
}
"""


@pytest.fixture
def spin():
    """Makes a launch that lasts so many seconds, plus the fraction of a microsecond that any kernel takes."""
    kernel = cuda.compile(SPIN, "spin")
    return lambda secs, **where: kernel.bind(np.uint64(secs * 1e9), grid=1, block=1, **where)


@pytest.fixture
def torch(torch):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch
