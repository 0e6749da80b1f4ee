#include "demod.h"
#include "shift.h"
#include "signal/base/launch.cuh"

MAP_ON_GPU(demodulate, demod_job)
MAP_ON_GPU(shift_mix, shift_job)
