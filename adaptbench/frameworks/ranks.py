"""Whether this process is one rank of several."""

import os
import sys

# As torchrun, Open MPI, MPICH and Slurm set them.
_SIZES = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def is_in_process_group() -> bool:
    return bool(getattr(sys.modules.get("torch.distributed"), "is_initialized", bool)())


def has_other_ranks() -> bool:
    if is_in_process_group():
        return bool(sys.modules["torch.distributed"].get_world_size() > 1)
    return any(os.environ.get(name, "1") not in ("", "1") for name in _SIZES)
