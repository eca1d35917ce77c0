import pytest

from adaptbench.record.kernels import short_names

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, {0}, std::array<char*, 3ul> >(int, {0})"
ADD = ELEMENTWISE.format("at::native::CUDAFunctor_add<float>")
MUL = ELEMENTWISE.format(
    "at::native::BinaryFunctor<float, float, float, at::native::binary_internal::MulFunctor<float> >"
)


@pytest.mark.parametrize(
    ("signature", "label"),
    [
        (
            "void cub::CUB_300000_SM_900::detail::radix_sort::DeviceRadixSortOnesweepKernel<cub::policy_hub<"
            "int, cub::NullType>::Policy1000, (cub::SortOrder)0>(int*, int const*)",
            "DeviceRadixSortOnesweepKernel",
        ),
        (ADD, "vectorized_elementwise_kernel<CUDAFunctor_add>"),
        (MUL, "vectorized_elementwise_kernel<MulFunctor>"),
        (
            "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::"
            "direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}::operator()() const>(int)>(int)",
            "elementwise_kernel<direct_copy_kernel_cuda>",
        ),
        (
            "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, MeanOps<float> > >()",
            "reduce_kernel<MeanOps>",
        ),
        (
            ELEMENTWISE.format("launch_clamp_scalar(at::TensorIteratorBase&, c10::Scalar)::{lambda()#1}"),
            "vectorized_elementwise_kernel<launch_clamp_scalar>",
        ),
        (
            "void thrust::core::_kernel_agent<thrust::ReduceAgent<int*>, int>(int)",
            "_kernel_agent<ReduceAgent>",
        ),
        ("void (anonymous namespace)::softmax_warp_forward<float, 10>(float*)", "softmax_warp_forward"),
        ("std::enable_if<true, void>::type internal::gemvx::kernel<int, float>(P)", "gemvx::kernel"),
        ("void cutlass::Kernel2<cutlass_80_gemm_64x64>(Params)", "Kernel2<cutlass_80_gemm_64x64>"),
        ("copy(float const*, float*)", "copy"),
        ("_ZN3cub6detail6ReduceIfEEvPT_", "Reduce"),
        ("nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_NNT", "nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_NNT"),
        ("Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)"),
        ("", ""),
    ],
)
def test_a_kernels_short_name(signature, label):
    assert short_names([signature]) == [label]


def test_labels_say_what_tells_kernels_apart():
    half = ADD.replace("float", "c10::Half")
    assert short_names([ADD, MUL, half, ADD]) == [
        "vectorized_elementwise_kernel<CUDAFunctor_add, float>",
        "vectorized_elementwise_kernel<MulFunctor>",
        "vectorized_elementwise_kernel<CUDAFunctor_add, Half>",
        "vectorized_elementwise_kernel<CUDAFunctor_add, float>",
    ]
    scans = [f"void scan<{kind}, {size}>()" for kind, size in [("int", 1), ("int", 2), ("char", 1)]]
    assert short_names(scans) == ["scan<int, 1>", "scan<int, 2>", "scan<char>"]


def test_different_kernels_never_share_a_label():
    long = [f"{'x' * 50}{middle}{'y' * 50}" for middle in "ab"]
    signatures = ["f(int*)", "f(int&)", "f", "f #2", *long, "<", "_Z", "_Z99"]
    assert len(set(short_names(signatures))) == len(signatures)
    assert len(short_names(long[:1])[0]) == 60
