// The gate under another name, by which a trace tells the middle of a call from its start.
#define adaptbench_gate adaptbench_relay
#include "gate.cu"
