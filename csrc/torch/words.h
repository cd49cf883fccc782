// The former name of ivalue.h, which csrc/python still uses.
#pragma once

#include "ivalue.h"
