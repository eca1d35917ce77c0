"""A driver under which the real Triton compiles for sm_90, and launches nothing but a function of ours."""

from types import SimpleNamespace

SHARED_BYTES = 232_448


def driver(launch):
    """`launch` is given the compiled kernel's source and metadata."""
    from triton.backends.compiler import GPUTarget

    return SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        launcher_cls=lambda source, metadata: lambda *_: launch(source, metadata),
        utils=SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": SHARED_BYTES},
            load_binary=lambda *_: (1, 1, 32, 0, 1024),
        ),
    )
