#pragma once

#include <cstddef>
#include <functional>

namespace klt::viewer {

// As ParallelFor, but not limited to UsableCores: for tasks that never wait for each other's data,
// such as the ranks of a job.
void ParallelForOnAllCores(size_t count, const std::function<void(size_t)>& task);

}  // namespace klt::viewer
