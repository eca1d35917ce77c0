"""Which of a plan's specializations race one another."""

from collections.abc import Sequence
from dataclasses import replace

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.record.shapes import shape_of, shape_tags
from adaptbench.suite.axes import some
from adaptbench.suite.plan import Specialization


def by_shape(planned: Sequence[Specialization], shape_axes: Sequence[str]) -> list[list[Specialization]]:
    """A shape is a case with a value of each of `shape_axes`. Tags take its keys into the record."""
    known = sorted({axis for s in planned for axis in s.meta} - {"algo"})
    for axis in shape_axes:
        if axis not in known:
            hint = did_you_mean(axis, known) or (f" The axes are {some(known)}." if known else "")
            raise UsageError(f"--per: no selected benchmark has an axis {axis!r}.{hint}")
    groups: dict[str, list[Specialization]] = {}
    for s in planned:
        keys = dict.fromkeys(key for key in (*s.benchmark.case_keys, *shape_axes) if key in s.meta)
        groups.setdefault(shape_of(s.meta, keys), []).append(replace(s, tags=(*s.tags, *shape_tags(keys))))
    return list(groups.values())
