"""reference= with each framework's arrays, allocator and streams, on a real GPU."""

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.errors import WrongAnswer

pytestmark = pytest.mark.gpu
N = 1 << 20
COPY = "__global__ void copy(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }"


def error_of(fn, reference, **keywords):
    return ab.measure(fn, reference=reference, launches=8, **keywords).record["reference_error"]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_cublas_passes_and_a_lost_slice_of_k_does_not(torch, dtype):
    a, b = torch.randn(2, 2048, 2048, device="cuda").to(getattr(torch, dtype))

    def exact():
        return a.double() @ b.double()

    assert error_of(lambda: a @ b, exact) > 0
    with pytest.raises(WrongAnswer):
        error_of(lambda: a[:, 16:] @ b[16:], exact)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_fused_attention_passes(torch, dtype):
    q, k, v = torch.randn(3, 2, 4, 1024, 64, device="cuda").to(getattr(torch, dtype))
    attend = torch.nn.functional.scaled_dot_product_attention
    exact = attend(q.double(), k.double(), v.double(), is_causal=True)
    assert error_of(lambda: attend(q, k, v, is_causal=True), lambda: exact) > 0


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_a_right_answer_left_in_the_allocators_memory_does_not_pass(framework):
    xp = pytest.importorskip(framework)
    x = xp.ones(N, device="cuda") if framework == "torch" else xp.ones(N, "float32")

    def copy(count):
        out = xp.empty_like(x)
        out[:count] = x[:count]
        return out

    assert error_of(lambda: copy(N), lambda: x) == 0
    with pytest.raises(WrongAnswer, match="in 1 of"):
        error_of(lambda: copy(N - 1), lambda: x)


def test_a_late_answer_on_another_stream_is_waited_for(torch, spin):
    x, out, side = torch.ones(N, device="cuda"), torch.zeros(N, device="cuda"), torch.cuda.Stream()
    delay = spin(1e-3, stream=side)

    def late():
        delay()
        with torch.cuda.stream(side):
            return out.copy_(x)

    assert error_of(late, lambda: np.ones(N), stream=side) == 0


def test_under_the_graph_timer(torch):
    x = torch.ones(N, device="cuda")
    assert error_of(lambda: x + x, lambda: 2 * x, timer="graph") == 0


def test_our_own_arrays():
    values = np.arange(256, dtype="float32")
    x, y, kernel = cuda.to_device(values), cuda.empty(256), cuda.compile(COPY, "copy")
    whole, part = (kernel.bind(x, y, grid=1, block=block) for block in (256, 255))
    assert error_of(lambda: (whole(), y)[1], lambda: values) == 0
    with pytest.raises(WrongAnswer, match="in 1 of 256"):
        error_of(lambda: (part(), y)[1], lambda: values)
