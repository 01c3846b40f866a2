#pragma once

#include <graphopt/options.h>

#include <string>
#include <vector>

// What the rest of the library asks of the table of options.

namespace graphopt::options {

/// The bound on KernelChoice::block_scale.
inline constexpr double kLargestBlockScale = 64;

/// What KernelChoice::layout may be.
std::vector<std::string> layout_names();

/// Equal for options that compile a model alike. Their thread count should be resolved.
std::string compile_key(const SessionOptions& options);

/// `asked`, with a compiled file's `stored` options for those that are left unset.
SessionOptions inherit(const SessionOptions& asked, const SessionOptions& stored);

}  // namespace graphopt::options
