"""adaptbench beside the other timers, against an independent CUPTI reference."""
