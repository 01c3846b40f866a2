#pragma once

#include <graphopt/options.h>

#include <string>
#include <vector>

// What the caller asks for is never dropped in silence.

namespace graphopt::options {

/// For each option in `asked` that has no effect. `resolved` has a compiled file's options filled in,
/// `device` is the backend's, and `is_tunable` says whether the backend chooses among kernels.
std::vector<std::string> warnings_of_unused(const SessionOptions& asked, const SessionOptions& resolved,
                                            Device device, bool is_tunable);

/// For each option of runs that is set, since a compiled file does not hold those.
std::vector<std::string> warnings_of_unstored(const SessionOptions& options);

}  // namespace graphopt::options
