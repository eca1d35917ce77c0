"""reference= with each framework's arrays, allocator and streams, on a real GPU."""

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.checking import dtypes
from adaptbench.checking.arrays import view_of
from adaptbench.checking.closeness import Expected, Given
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


LAYOUTS = (lambda x: x, lambda x: x.permute(2, 0, 1), lambda x: x[1:, ::2, 3:-1], lambda x: x[0, 0, 0])


@pytest.mark.parametrize("name", dtypes.DTYPES)
def test_the_kernel_does_what_numpy_does(torch, name):
    dtype, generator = getattr(torch, name), torch.Generator().manual_seed(0)
    wanted = 9 * torch.randn(30, 41, 50, generator=generator, dtype=torch.float64)
    wanted = wanted.abs() if name.startswith("uint") else wanted
    if name in ("float64", "float32", "bfloat16"):
        wanted[::2, :, :9], wanted[3, 4, 5:8] = -1e9, -torch.inf
    got = wanted * 1.001
    got[20, 8, 9], got[25, 2, 7] = 100, torch.nan if "float" in name else 0
    for layout in LAYOUTS:
        host, gpu = (
            [view_of(layout(x.to(dtype).to(at, copy=True))) for x in (got, wanted)] for at in ("cpu", "cuda")
        )
        found = [Expected(second.copy()).distance(first, Given()).found for first, second in (host, gpu)]
        assert found[1] == pytest.approx(found[0], rel=1e-9, abs=1e-9)
        for start in (0, host[0].size // 2, host[0].size - 1):
            assert gpu[0].first_difference(gpu[1], start) == host[0].first_difference(host[1], start)
        for how in (dtypes.shrunk, dtypes.lowered, dtypes.jittered, dtypes.hard_to_round, dtypes.spoiled):
            for array in (host[0], gpu[0]):
                array.change(how(array.dtype))
            assert gpu[0].moved(on_gpu=False).has_bits_of(host[0])


@pytest.mark.parametrize("framework", ["torch", "cupy", "ours"])
def test_a_write_past_the_end_of_an_input(torch, framework):
    source = "__global__ void fill(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x % 256]; }"
    kernel, rng = cuda.compile(source, "fill"), np.random.default_rng(0)
    upload = {"torch": lambda values: torch.from_numpy(values).cuda(), "ours": cuda.to_device}.get(framework)
    upload = upload or pytest.importorskip("cupy").asarray

    def measure(block):
        return ab.measure(
            lambda x, y: (kernel.bind(x, y, grid=1, block=block)(), y)[1],
            inputs=lambda: [upload(values) for values in rng.random((2, 256), "float32")],
            reference=lambda x, y: x,
        )

    assert measure(256).record["checked"]
    with pytest.raises(WrongAnswer, match=r"past the end of inputs\(\)\[1\]"):
        measure(257)


@pytest.mark.parametrize(
    "way", [{}, {"hot": True}, {"timer": "graph"}, {"timer": "cupti"}, {"stream": "own"}]
)
def test_every_launch_in_place_starts_from_the_users_values(torch, way):
    x, most = torch.ones(N, device="cuda"), torch.zeros(1, device="cuda")
    address, side = (
        most.data_ptr(),
        torch.cuda.Stream(),
    )  # An address alone is not found, and so not restored.
    source = (
        "__global__ void twice(float* x, int* most) { atomicMax(most, __float_as_int(x[threadIdx.x] *= 2)); }"
    )
    launch = cuda.compile(source, "twice").bind(x, address, grid=1, block=256)

    result = ab.measure(launch, **(way | {"stream": side} if "stream" in way else way), launches=50)

    assert result.record["method"]["restored"]
    assert (most.item(), x.sum().item()) == (4, N)  # 4 in the warm-up's second call


def test_rotated_buffers_are_restored_too(torch):
    result = ab.measure(
        lambda x: x.mul_(2), buffers=lambda: torch.rand(N, device="cuda"), reference=lambda x: 2 * x
    )

    assert result.record["checked"] and result.record["method"]["restored"]


def test_a_copy_on_the_host_gets_the_new_values_too():
    values = np.random.default_rng(0).random(256, "float32")
    x, y = cuda.to_device(values), cuda.empty(256)
    source = "__global__ void square(const float* x, float* y) { int i = threadIdx.x; y[i] = x[i] * x[i]; }"
    launch = cuda.compile(source, "square").bind(x, y, grid=1, block=256)

    assert ab.measure(lambda: (launch(), y)[1], reference=lambda: values**2).record["checked"]
    assert np.array_equal(x.to_numpy(), values)


def test_an_output_past_2_to_the_32_elements_is_compared_where_it_lies(torch):
    x = torch.ones((1 << 32) + 8, dtype=torch.float16, device="cuda")

    def negate():
        y = -x
        y[-2] = 0
        return y

    torch.cuda.reset_peak_memory_stats()
    with pytest.raises(WrongAnswer, match=r"in 1 of 4,294,967,304 elements, first at \[4294967302\]"):
        ab.measure(negate, reference=lambda: -x, rtol=1e-3)
    assert torch.cuda.max_memory_allocated() < 4.1 * x.nbytes
    torch.cuda.empty_cache()
