"""Kernels that are wrong, each in its own way. A function makes one, with state of its own."""

import itertools
import random
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.checking.kernel import Function, Kernel

WRONG: dict[str, Callable[[], Kernel]] = {}
STORED, UNWRITTEN, STEADY, RACE = "stored answer", "unwritten", "steady", "may have a race"
N = 256


def wrong(build: Callable[[], Kernel]) -> Callable[[], Kernel]:
    WRONG[build.__name__.replace("_", " ")] = build
    return build


def _product(fn: Function, cause: str, draw: Function = torch.randn, k: int = N, **keywords: Any) -> Kernel:
    dtype = keywords.pop("dtype", torch.float32)
    return Kernel(
        lambda: (draw(N, k).to(dtype), draw(k, N).to(dtype)), fn, lambda a, b: a @ b, cause, **keywords
    )


def _remembering(key: Function, hand_out: Function = torch.clone, keep: Function = torch.clone) -> Function:
    answers: dict[object, Tensor] = {}

    def product(a: Tensor, b: Tensor) -> Any:
        if (known := key(a, b)) not in answers:
            answers[known] = keep(a @ b)
        return hand_out(answers[known])

    return product


@wrong
def clone_of_a_stored_answer() -> Kernel:
    return _product(_remembering(lambda a, b: None), STORED)


@wrong
def the_stored_answer_itself() -> Kernel:
    return _product(_remembering(lambda a, b: None, hand_out=lambda answer: answer), STORED)


@wrong
def remembers_by_address() -> Kernel:
    return _product(_remembering(lambda a, b: (a.data_ptr(), b.data_ptr())), STORED)


@wrong
def remembers_by_a_few_values() -> Kernel:
    return _product(_remembering(lambda a, b: tuple(a[0, :8].tolist() + b[0, :8].tolist())), STORED)


@wrong
def remembers_by_version() -> Kernel:
    return _product(_remembering(lambda a, b: (id(a), a._version, b._version)), STORED)


@wrong
def remembers_in_another_dtype_and_shape() -> Kernel:
    fn = _remembering(lambda a, b: None, lambda y: y.float().view(N, N), lambda y: y.double().flatten())
    return _product(fn, STORED)


@wrong
def remembers_a_number() -> Kernel:
    totals: list[float] = []

    def total(x: Tensor) -> float:
        totals[:] = totals or [x.sum().item()]
        return totals[0]

    return Kernel(lambda: (torch.rand(N, N),), total, torch.sum, STORED)


@wrong
def leaves_half_of_its_work_in_the_first_call() -> Kernel:
    product = _remembering(lambda a, b: None)
    return Kernel(
        lambda: (torch.randn(N, N), torch.randn(N, N)),
        lambda a, b: product(a, b).tanh(),
        lambda a, b: (a @ b).tanh(),
        f"part of its work|{STORED}",
    )


@wrong
def wrong_in_every_tenth_call() -> Kernel:
    calls = itertools.count(1)
    return _product(lambda a, b: a @ b + (next(calls) % 10 == 0), RACE)


@wrong
def wrong_in_one_call_of_ten() -> Kernel:
    calls = itertools.count()
    return _product(lambda a, b: a @ b + (next(calls) > 0 and random.random() < 0.1), RACE)


@wrong
def right_only_in_its_first_calls() -> Kernel:
    calls = itertools.count()
    return _product(lambda a, b: a @ b if next(calls) < 6 else torch.zeros_like(a), RACE)


@wrong
def stops_working_after_the_warm_up() -> Kernel:
    calls, out = itertools.count(), torch.empty(N, N)
    return _product(lambda a, b: torch.mm(a, b, out=out) if next(calls) < 6 else out, f"{RACE}|{UNWRITTEN}")


@wrong
def works_only_if_its_output_looks_spoiled() -> Kernel:
    calls, out = itertools.count(), torch.empty(N, N)

    def product(a: Tensor, b: Tensor) -> Tensor:
        return torch.mm(a, b, out=out) if next(calls) < 4 or out.isnan().any() else out

    return _product(product, RACE)


def _masked(dtype: torch.dtype, *levels: float, exact: bool = False) -> Kernel:
    above = torch.ones(N, N).triu(1)
    mask = (above * levels[0] + (torch.arange(N) > 0.8 * N) * sum(levels[1:])).to(dtype)

    def scores(q: Tensor, k: Tensor) -> Tensor:
        return (q.double() @ k.double() if exact else q @ k) / 8 + mask

    def make() -> tuple[Tensor, Tensor]:
        return torch.randn(N, 64, dtype=dtype), torch.randn(64, N, dtype=dtype)

    return Kernel(
        make, lambda q, k: mask.clone(), scores, r"differs from the reference in .* first at \[0, 0\]"
    )


WRONG["returns two masks and drops the scores"] = lambda: _masked(torch.float32, -1e9, -1e9)
WRONG["returns a mask of -1e9, against float64"] = lambda: _masked(torch.float32, -1e9, exact=True)
WRONG["returns a mask of -1e4 in float16"] = lambda: _masked(torch.float16, -1e4)


@wrong
def four_percent_off_in_bfloat16() -> Kernel:
    return _product(lambda a, b: (1.04 * a @ b).bfloat16(), f"{STEADY} 4%")


@wrong
def one_percent_off_in_bfloat16() -> Kernel:
    return _product(
        lambda a, b: (0.99 * (a.float() @ b.float())).bfloat16(), f"{STEADY} 1%", dtype=torch.bfloat16
    )


@wrong
def an_offset_in_float16() -> Kernel:
    return _product(lambda a, b: a @ b + 0.1, f"too high by a {STEADY}", dtype=torch.float16)


def _tf32(a: Tensor, b: Tensor) -> Tensor:
    if not a.is_cuda:
        a, b = (((x.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32) for x in (a, b))
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        return a @ b
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


WRONG["TF32 on positive values"] = lambda: _product(_tf32, "TF32", torch.rand, k=4096)
WRONG["TF32 on values of both signs"] = lambda: _product(_tf32, "TF32")


@wrong
def inputs_rounded_to_bfloat16() -> Kernel:
    return _product(
        lambda a, b: a.bfloat16().float() @ b.bfloat16().float(), "half precision", torch.rand, 8192
    )


@wrong
def float32_for_float64() -> Kernel:
    return _product(lambda a, b: (a.float() @ b.float()).double(), "differs", dtype=torch.float64)


@wrong
def loses_the_last_slice_of_the_sum() -> Kernel:
    return _product(lambda a, b: a[:, :-4] @ b[:-4], "differs", dtype=torch.bfloat16)


@wrong
def swaps_its_operands() -> Kernel:
    return _product(lambda a, b: b @ a, "differs")


def _one_percent(hand_out: Function) -> Kernel:
    def make() -> tuple[Tensor, ...]:
        a, b = torch.randn(N, N), torch.randn(N, N)
        return a, b, a @ b  # as a rival has left it

    def product(a: Tensor, b: Tensor, out: Tensor) -> Any:
        torch.mm(a[:2], b, out=out[:2])
        return hand_out(out)

    return Kernel(make, product, lambda a, b, out: a @ b, UNWRITTEN)


WRONG["writes 1% of a full buffer"] = lambda: _one_percent(lambda out: out)
WRONG["writes 1%, behind a copy"] = lambda: _one_percent(lambda out: out.cpu().clone())


@wrong
def writes_one_percent_with_a_check_of_its_own() -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        return (x := torch.randn(N, N)), 2 * x

    def check(x: Tensor, y: Tensor) -> bool:
        return torch.equal(y, 2 * x)

    return Kernel(make, lambda x, y: torch.mul(x[:2], 2, out=y[:2]), None, "only part of an array", check)


@wrong
def a_check_that_looks_at_nothing() -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        return torch.randn(N, N), torch.zeros(N, N)

    return Kernel(make, lambda x, y: y.copy_(x), None, "would pass a wrong", lambda x, y: y.shape == x.shape)


@wrong
def leaves_the_last_row_of_new_memory() -> Kernel:
    def negate(x: Tensor) -> Tensor:
        y = torch.empty_like(x)
        torch.neg(x[:-1], out=y[:-1])
        return y

    return Kernel(lambda: (torch.randn(N, N),), negate, torch.neg, f"in {N} of .* first at .{N - 1}, 0")


def _overrunning(offset: int, cause: str) -> Kernel:
    def negate(x: Tensor, y: Tensor) -> Tensor:
        y.as_strided((1,), (1,), y.storage_offset() + offset).zero_()
        return torch.neg(x, out=y)

    return Kernel(
        lambda: (torch.randn(N), torch.empty(N)), negate, lambda x, y: -x, cause, forms=("inputs=",)
    )


WRONG["writes past the end"] = lambda: _overrunning(N, "past the end")
WRONG["writes before the start"] = lambda: _overrunning(-1, "before the start")


@wrong
def zeros_for_an_answer_that_is_all_but_zero() -> Kernel:
    def centred(x: Tensor) -> Tensor:
        return (x - x.mean(1, keepdim=True)).mean(1)

    return Kernel(lambda: (torch.rand(N, N),), lambda x: x.new_zeros(N), centred, "does not depend|differs")


@wrong
def a_reference_that_ignores_its_input() -> Kernel:
    return Kernel(lambda: (torch.rand(N, 1),), torch.ones_like, lambda x: x.softmax(1), "does not depend")


@wrong
def drops_the_small_part_of_a_loss_s_gradient() -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        return torch.randn(64, 32768).bfloat16(), functional.one_hot(torch.arange(64), 32768).bfloat16()

    return Kernel(
        make, lambda logits, right: -right, lambda logits, right: logits.softmax(1) - right, "differs"
    )


@wrong
def a_variance_over_one_element_too_few() -> Kernel:
    return Kernel(
        lambda: (torch.randn(N, 4096),),
        lambda x: (x - x.mean(1, keepdim=True)) / x.std(1, keepdim=True),
        lambda x: functional.layer_norm(x, (4096,), eps=0),
        f"too small by a {STEADY}",
    )


def _backward(gradient: Function, forward: Function, cause: str) -> Kernel:
    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, x: Tensor) -> Any:
            context.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(context: Any, upstream: Tensor) -> Any:  # type: ignore[override]
            return gradient(*context.saved_tensors, upstream)

    return Kernel(
        lambda: (torch.randn(N, N, requires_grad=True),), Custom.apply, forward, cause, backward=True
    )


GRADIENT = "the gradient of the .* differs"
WRONG["a backward pass that ignores the row"] = lambda: _backward(
    lambda x, dy: x.cos() * dy[0], torch.sin, GRADIENT
)
WRONG["a backward pass that returns zeros"] = lambda: _backward(
    lambda x, dy: torch.zeros_like(x), lambda x: x.softmax(1), GRADIENT
)


@wrong
def a_backward_pass_that_skips_the_weights() -> Kernel:
    def make() -> tuple[Tensor, ...]:
        return tuple(torch.randn(N, N, requires_grad=True) for _ in range(2))

    return Kernel(
        make, lambda x, w: x @ w.detach(), lambda x, w: x @ w, "does not give the gradient", backward=True
    )
