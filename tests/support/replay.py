"""A clock, a timer and a card that replay recordings from an H100 in virtual time."""

import bisect
import itertools
import json
from functools import cache
from pathlib import Path

from adaptbench.engine.executor import Executor
from adaptbench.engine.passes.energy import measure_energy
from adaptbench.engine.progress import ignore
from adaptbench.engine.protocols import Batch, Learned, Method, Reading, Untimed
from adaptbench.engine.record import describe
from adaptbench.engine.stopping import choose_rule
from adaptbench.settings import resolve, validate

US = 1e-6
SWEEP_SECS = 50 * US
EMPTY_KERNEL_SECS = 0.83 * US
BOOST_MHZ = 1980
RESTING_CELSIUS = 35


@cache
def trace(name):
    lines = (Path(__file__).parents[1] / "data" / "traces" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def launches_of(name):
    return itertools.cycle([us * US for row in trace(name) for us in row["us"]])


def row_at(name, secs):
    rows = trace(name)
    return rows[min(bisect.bisect(rows, secs, key=lambda row: row["t"]), len(rows)) - 1]


class VirtualClock:
    def __init__(self):
        self.secs = 0.0

    def now(self):
        return self.secs

    def sleep(self, secs):
        self.secs += secs


class ReplayTimer:
    """Each launch takes the next of `times`, which are raw event times."""

    smallest_batch = 1
    resolution_secs = 32e-9

    def __init__(self, times, clock, corrected=True):
        self.method = Method("events", "read", corrected=corrected, gated=True)
        self.warnings = []
        self.calls = 0
        self.batch_sizes = []
        self._times, self._clock, self._empties = iter(times), clock, launches_of("empty")

    def run_untimed(self, launches):
        return Untimed(0.0, sum(self._launch() for _ in range(launches)))

    def stop(self):
        pass

    def prepare(self):
        pass

    def batch(self, launches):
        self.batch_sizes.append(launches)
        samples = [self._launch() for _ in range(launches)]
        empties = list(itertools.islice(self._empties, 4))
        self._clock.sleep(SWEEP_SECS * (launches + len(empties)))
        return Batch(samples, overheads=[secs - EMPTY_KERNEL_SECS for secs in empties], empties=empties)

    def _launch(self):
        self.calls += 1
        secs = next(self._times)
        self._clock.sleep(secs)
        return secs


class SteadyMemory:
    least_growth_bytes = least_bytes_per_call = 1

    def held_bytes(self):
        return 0

    def free_bytes(self):
        return 1 << 30


class ReplayCard:
    """Warms along the heater's recording, and otherwise cools along the one taken after it."""

    unmonitored = None

    def __init__(self, clock):
        self.learned = Learned(BOOST_MHZ, RESTING_CELSIUS)
        self.processes = []
        self.contended = False
        self.heated_secs = 0.0
        self._clock = clock
        self._cooling = None

    def start_cooling(self, name):
        self._cooling = name, self._clock.now()

    def read(self):
        if self._cooling:
            row = row_at(self._cooling[0], self._clock.now() - self._cooling[1])
        elif self.heated_secs:
            row = row_at("heater", self.heated_secs)
        else:
            row = {"temp_c": RESTING_CELSIUS, "power_w": 120, "reasons": 0}
        return Reading(row["temp_c"], row["power_w"], ("sw_power_cap",) if row["reasons"] & 4 else ())

    def clock_mhz(self):
        return BOOST_MHZ

    def heat(self, secs):
        self._cooling = None
        self.heated_secs += secs
        self._clock.sleep(secs)

    def other_processes(self):
        return self.processes

    def is_contended(self):
        return self.contended

    def energy_joules(self):
        return None


class CappedGemm(ReplayCard):
    """The 8192³ GEMM: its place in the recording moves on with work and back with rest."""

    def __init__(self, clock, load_secs=0.0):
        super().__init__(clock)
        self._load_secs, self._idle_since = load_secs, clock.now()

    def times(self):
        while True:
            secs = self._row()["us"][0] * US
            self._load_secs += secs
            self._idle_since = self._clock.now() + secs
            yield secs

    def read(self):
        row = self._row()
        return Reading(RESTING_CELSIUS, row["power_w"], ("sw_power_cap",) if row["reasons"] & 4 else ())

    def clock_mhz(self):
        # NVML's recorded clock lags, so the true one is taken from the launch's time.
        return BOOST_MHZ * min(1390 / self._row()["us"][0], 1)

    def _row(self):
        now = self._clock.now()
        self._load_secs = max(self._load_secs - max(now - self._idle_since, 0), 0)
        self._idle_since = max(now, self._idle_since)
        return row_at("gemm_8192_sustained", self._load_secs)


class Bench:
    """One virtual machine, on which any number of measurements can follow each other."""

    def __init__(self, card=ReplayCard):
        self.clock = VirtualClock()
        self.card = card(self.clock)

    def executor(self, times, listener=ignore, checks=None, open_ended=False, **settings):
        resolved = resolve(validate(settings))
        times = launches_of(times) if isinstance(times, str) else times
        self.timer = ReplayTimer(times, self.clock, resolved.correction)
        rule = choose_rule(resolved, on_gpu=True, open_ended=open_ended)
        return Executor(self.timer, self.card, SteadyMemory(), rule, resolved, self.clock, listener, checks)

    def measure(self, times, **keywords):
        executor = self.executor(times, **keywords)
        executor.run()
        executor.conclude([measure_energy] if keywords.get("energy") else [])
        return describe(executor)


def warnings_of(body):
    return {warning["code"]: warning["message"] for warning in body["warnings"]}
