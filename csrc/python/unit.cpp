// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "casters.cpp"
#include "dispatcher.cpp"
#include "heuristics.cpp"
#include "jax.cpp"
#include "module.cpp"
#include "torch.cpp"
#include "tracing.cpp"
#include "tuning.cpp"
