"""The extra passes that say why: a call's kernels, and the GPU's counters."""
