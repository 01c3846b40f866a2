#pragma once

#include <memory>
#include <string>

#include "gpu/common/driver.h"
#include "gpu/opencl/context.h"

namespace graphopt::opencl {

std::unique_ptr<gpu::Module> compile_program(const Context& context, const std::string& source);

/// Null if the driver refuses the binary.
std::unique_ptr<gpu::Module> load_program(const Context& context, std::string_view binary);

/// A kernel with its arguments set, ready to be queued any number of times.
struct Dispatch {
  explicit Dispatch(const gpu::Command& command);

  OwnedKernel kernel;
  std::array<size_t, 3> global_size;
  std::array<size_t, 3> local_size;
  std::vector<size_t> after;
};

}  // namespace graphopt::opencl
