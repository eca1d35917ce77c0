"""torch.compile: forget what earlier specializations taught it, and notice when it has given up."""

import dis
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, Self

from adaptbench.record.warning import ResultWarning

# What PyTorch raises when a private name has moved or changed.
_OTHER_VERSION = (AttributeError, TypeError)


def reset() -> None:
    """Drop compiled code, automatic dynamic shapes and recompile counts. The caches on disk stay."""
    if dynamo := _used_dynamo():
        dynamo.reset()


def is_used() -> bool:
    return _used_dynamo() is not None


def _used_dynamo() -> Any:
    """Dynamo, if it has been shown any code. Optimizers import it too, and never use it.

    While disabled, older versions keep no note of what they were shown.
    """
    dynamo = sys.modules.get("torch._dynamo")
    try:
        return dynamo if dynamo and (dynamo.convert_frame.input_codes.seen or dynamo.config.disable) else None
    except _OTHER_VERSION:
        return dynamo


class FallbackWatch:
    """Watches one call. Afterwards `warning` says if code under torch.compile ran eager.

    Dynamo's counters move only when it gives up, not on later calls. But it runs rewritten copies of the
    functions that it has compiled, so a profile hook that sees the original has seen a fallback.
    """

    def __init__(self) -> None:
        self.warning: ResultWarning | None = None
        self._dynamo: Any = None
        self._regions: list[dict[int, CodeType]] = []  # the code that ran in each call of a compiled function
        self._open: list[tuple[FrameType, dict[int, CodeType]]] = []

    def __enter__(self) -> Self:
        self._users_hook = sys.getprofile()
        # A profiler written in C, such as cProfile, could not be put back.
        if (dynamo := _used_dynamo()) and (self._users_hook is None or callable(self._users_hook)):
            with suppress(*_OTHER_VERSION):
                self._wrappers, self._compiler = dynamo.eval_frame, dynamo.convert_frame.__file__
                self._wrappers._stance.stance  # noqa: B018 (the hook must not be the one to fail)
                self._entries = _closures(self._wrappers._TorchDynamoContext.__call__.__code__)
                self._wrappers.skip_code(self._see.__code__)
                self._dynamo = dynamo
                sys.setprofile(self._see)
        return self

    def __exit__(self, *_: object) -> None:
        message = _disabled_by_environment()
        if self._dynamo:
            sys.setprofile(self._users_hook)
            self._open.clear()
            with suppress(*_OTHER_VERSION):
                message = next((text for ran in self._regions for text in self._fallbacks(ran)), message)
        self.warning = ResultWarning("compile_fallback", message) if message else None

    def _see(self, frame: FrameType, event: str, _: object) -> None:
        # This calls no Python function, since Dynamo would try to compile it.
        if event == "return" and self._open and self._open[-1][0] is frame:
            self._open.pop()
        elif event == "call":
            code = frame.f_code
            if code.co_filename in (self._wrappers.__file__, self._compiler):
                # Under Dynamo's other frames, such as torch.compiler.disable's, eager is what was asked for.
                self._open.append((frame, {}))
                if id(code) in self._entries and self._wrappers._stance.stance != "force_eager":
                    self._regions.append(self._open[-1][1])
            elif self._open:
                self._open[-1][1][id(code)] = code

    def _fallbacks(self, ran: dict[int, CodeType]) -> Iterator[str]:
        dynamo = self._dynamo
        rewritten = dynamo.utils.orig_code_map
        # The setting was renamed in PyTorch 2.7.
        limit = "recompile_limit" if hasattr(dynamo.config, "recompile_limit") else "cache_size_limit"
        originals = [code for code in ran.values() if code in dynamo.convert_frame.input_codes]
        all_eager = not any(code in rewritten for code in ran.values())
        if ran and all_eager and dynamo.config.disable:
            yield (
                "What was given to torch.compile ran eager, because Dynamo is disabled. Unset "
                "TORCH_COMPILE_DISABLE and torch._dynamo.config.disable."
            )
        attempts = {
            (attempt.co_name, attempt.co_filename, attempt.co_firstlineno): attempt
            for attempt in dynamo.utils.get_compilation_metrics()
        }
        for code in originals:
            attempt = attempts.get((code.co_name, code.co_filename, code.co_firstlineno))
            failure = attempt.fail_type if attempt else None
            versions = len(dynamo.eval_frame._debug_get_cache_entry_list(code))
            if failure and "Unsupported" not in failure and dynamo.config.suppress_errors:
                yield (
                    f"{_name(code, ran)} ran eager, because compiling it failed ({failure}) and the error "
                    "was suppressed. Set torch._dynamo.config.suppress_errors = False to see it."
                )
            elif versions and (not failure or versions >= getattr(dynamo.config, limit)):
                yield (
                    f"{_name(code, ran)} ran eager: none of its {versions} compiled versions fits these "
                    f"arguments, and Dynamo compiles no more. Raise torch._dynamo.config.{limit}, "
                    "or call torch.compiler.reset() between shapes."
                )
            # Older versions record no failure when they give up on a loop.
            elif all_eager and (failure or (attempt and _has_loop(code))):
                yield (
                    f"{_name(code, ran)} ran eager, because Dynamo could compile no part of it, as with a "
                    "graph break in a loop. Pass fullgraph=True to torch.compile to see why."
                )


def _closures(maker: CodeType) -> set[int]:
    """What torch.compile returns is one of them. In some versions it has the name of `disable`'s wrapper."""
    return {id(inner) for inner in maker.co_consts if isinstance(inner, CodeType)}


def _has_loop(code: CodeType) -> bool:
    return any("JUMP_BACKWARD" in instruction.opname for instruction in dis.get_instructions(code))


def _name(code: CodeType, ran: dict[int, CodeType]) -> str:
    if "_dynamo" in code.co_filename:  # PyTorch's own modules are compiled through a wrapper
        code = next((inner for inner in ran.values() if inner.co_name == "forward"), code)
    place = f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
    return f"The compiled function {code.co_qualname} ({place})"


def _disabled_by_environment() -> str | None:
    """torch.compile then returns the function itself, and its only trace is a module that it imports."""
    if os.environ.get("TORCHDYNAMO_DISABLE") == "1" and "torch._inductor.compiler_bisector" in sys.modules:
        return "Whatever was given to torch.compile ran eager, because TORCHDYNAMO_DISABLE is set. Unset it."
    return None
