#pragma once

#include "backends/speed.h"
#include "kernels/cpu/thread_pool.h"

namespace tsrun::cpu {

Speed measure_speed(ThreadPool& pool);

}  // namespace tsrun::cpu
