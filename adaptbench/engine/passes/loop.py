"""What a program sees: the callable in a plain loop, with no gate and no cache clearing."""

from statistics import median

from adaptbench.engine.passes import Findings, Timed

_LOOP_SECS = 0.5e-3
_FEWEST_CALLS, _MOST_CALLS = 4, 128  # few enough not to fill the driver's queue, which would stall the host
_LOOPS = 3  # to outvote a hiccup of the host
_LONG_LOOP_SECS = 4e-3  # which a hiccup hardly moves, so one will do
SLOWEST_CALL_SECS = 0.15  # the pass would cost a second


def measure_loop(timed: Timed) -> Findings:
    if timed.call_secs > SLOWEST_CALL_SECS:
        return Findings()
    calls = min(max(int(_LOOP_SECS / timed.call_secs), _FEWEST_CALLS), _MOST_CALLS)
    if timed.cycle:  # Whole cycles, and no lone call to take off, since that may be the heavy one.
        calls = timed.cycle.calls * -(-calls // timed.cycle.calls)
        loop = timed.timer.run_untimed(calls)
        return Findings({"loop_secs": loop.whole_secs / calls, "host_secs": loop.host_secs / calls})
    timed.timer.run_untimed(1)  # to warm the caches, as the loop's earlier turns would have
    paces, host_secs = [], []
    for _ in range(_LOOPS if calls * timed.call_secs < _LONG_LOOP_SECS else 1):
        # A loop also waits once for its first launch to arrive, and once to hear of its end. So does a lone
        # call, and the difference leaves both out.
        one, many = timed.timer.run_untimed(1), timed.timer.run_untimed(calls)
        host_secs.append(min(one.host_secs, many.host_secs / calls))
        paces.append(max((many.whole_secs - one.whole_secs) / (calls - 1), host_secs[-1]))
    return Findings({"loop_secs": median(paces), "host_secs": median(host_secs)})
