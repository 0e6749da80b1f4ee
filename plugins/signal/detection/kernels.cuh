#include "cfar.h"
#include "detect.h"
#include "signal/base/launch.cuh"

MAP_ON_GPU(cfar_measure, cfar_job)
EACH_ON_GPU(cfar_sum_row, cfar_job)
EACH_ON_GPU(cfar_test, cfar_job)
EACH_ON_GPU(detect_count, detect_job)
EACH_ON_GPU(detect_list, detect_job)
