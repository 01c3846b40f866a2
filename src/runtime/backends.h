#pragma once

#include <graphopt/options.h>

#include <memory>
#include <string_view>
#include <vector>

#include "target/backend.h"

namespace graphopt::runtime {

/// Also those that this build lacks, so that a name never means two things.
std::vector<std::string_view> built_in_backends();

/// Starts the backend that the options name, or says why it cannot. Their thread count is resolved.
std::unique_ptr<target::Backend> make_backend(const SessionOptions& options);

/// Whether this process was forked from one that had opened a GPU's driver.
bool is_gpu_left_behind();
[[noreturn]] void refuse_gpu_after_fork();

}  // namespace graphopt::runtime
