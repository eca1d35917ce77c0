"""Time and peak memory at scale: of a run of many specializations, of reading many results, and on a cluster.

Needs Linux, and no GPU. The section cluster needs the extra cluster.
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from benchmarks import cluster, output
from benchmarks.scale import long_call, reading, sweep

# Each prints its table, and returns its figures and targets. It raises RuntimeError if a command fails.
SECTIONS: dict[str, Callable[[argparse.Namespace], tuple[dict[str, Any], list[output.Target]]]] = {
    "small-sweep": sweep.beside_before,
    "sweep": sweep.measure,
    "reading": reading.measure,
    "long-call": long_call.measure,
    "cluster": cluster.measure,
}


def main() -> int:
    parser = output.parser("scaling", __doc__)
    parser.add_argument(
        "--only", type=output.some_of(SECTIONS), default=",".join(SECTIONS), help="the sections to run"
    )
    parser.add_argument(
        "--before", type=output.checkout, metavar="DIR", help="a checkout to run and read beside"
    )
    parser.add_argument("--results", type=output.positive, default=20_000, help="in the files that are read")
    parser.add_argument("--times", type=output.positive, default=3, help="each is done; the least counts")
    parser.add_argument("--run-flags", default="", metavar="FLAGS", help="for the sweep, as ='--repeat 1'")
    args = parser.parse_args()

    return output.run_sections(args.only, lambda name: SECTIONS[name](args), args.out / "scaling.json")


if __name__ == "__main__":
    sys.exit(main())
