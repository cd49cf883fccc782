// All of the runtime's public headers.
#pragma once

#include <opmux/device_interface.h>
#include <opmux/dlpack.h>
#include <opmux/elementwise.h>
#include <opmux/floats.h>
#include <opmux/heuristics.h>
#include <opmux/meta.h>
#include <opmux/operator.h>
#include <opmux/parallel.h>
#include <opmux/random.h>
#include <opmux/record.h>
#include <opmux/registration.h>
#include <opmux/strided.h>
#include <opmux/tensor.h>
#include <opmux/tuning.h>
