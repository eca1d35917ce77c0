"""How long a worker is given."""

from dataclasses import dataclass

from adaptbench.settings import Settings

# A short --timeout-secs is meant for kernels, not for a framework's import or CUDA's start.
_LEAST_IMPORT_SECS = 60.0
_WAITS = (
    "warmup_secs",
    "min_secs",
    "noise_timeout_secs",
    "max_warming_secs",
    "max_cooling_secs",
    "cooldown_secs",
    "stream_blocking_timeout_secs",
)


@dataclass(frozen=True)
class Limit:
    secs: float
    renewed: bool = False  # by every sign of progress

    def exceeded(self) -> str:
        return (
            f"Timed out after {self.secs:g} s{' with no progress' if self.renewed else ''}. "
            "If it is slow and not hung, raise --timeout-secs."
        )


# A forked worker that takes longer than this to start is taken to hang, and a plain one takes its place.
FORKED_START_LIMIT = Limit(30.0)


def import_limit(settings: Settings) -> Limit:
    return Limit(max(settings.timeout_secs, _LEAST_IMPORT_SECS))


def measuring_limit(settings: Settings) -> Limit:
    """A timeout that the user gave holds as given. The default is only there to end hangs.

    So it grows by the waits that the user asked for, and starts over with each batch: any batch may have to
    wait for the band, and a fixed number of launches takes as long as it takes.
    """
    if "timeout_secs" in settings.given:
        return Limit(settings.timeout_secs)
    waits = sum(getattr(settings, name) for name in _WAITS if name in settings.given)
    return Limit(settings.timeout_secs + waits, renewed=True)
