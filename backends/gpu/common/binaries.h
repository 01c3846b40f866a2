#pragma once

#include <memory>
#include <string>

#include "gpu/common/driver.h"

namespace graphopt::gpu {

struct BuiltModule {
  std::unique_ptr<Module> module;
  std::string origin;  ///< As DeviceReport::kernels.
};

/// Takes a program's binary from the cache folder, or compiles it and leaves it there. With no folder, it
/// only compiles.
BuiltModule build_module(const Driver& driver, const std::string& source, const std::string& cache_dir);

}  // namespace graphopt::gpu
