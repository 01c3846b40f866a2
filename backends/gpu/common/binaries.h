#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "gpu/common/kernel.h"

// All generated kernels of a plan are compiled as one program, unless the session has them all already.

namespace graphopt::gpu {

/// The code of some generated kernels.
struct Binaries {
  std::map<std::string, std::shared_ptr<const Module>> modules;  ///< By kernel_name().
  std::string origin;                                            ///< As DeviceReport::kernels.

  DeviceKernelPtr kernel(const Launch& launch) const;

  /// The smallest of the kernel's work-groups that the device cannot run as compiled; 0 if it can run all.
  size_t unfit_group_size(const Kernel& kernel) const;
};

/// Past every cache.
Binaries compile_binaries(const Driver& driver, std::span<const Kernel* const> kernels);

/// A session's compiled programs. They outlive their plans, so that a plan for other sizes of a class finds
/// its kernels here. Thread-safe.
class ModuleStore {
 public:
  explicit ModuleStore(const Driver& driver) : driver_(driver) {}

  /// If one is missing, takes the program of them all from the driver's kernel cache, or compiles it and
  /// leaves it there. That program is the same whatever came before, so later sessions find it.
  Binaries binaries_for(std::span<const Kernel* const> kernels) const;

 private:
  const Driver& driver_;
  mutable std::mutex mutex_;
  mutable std::deque<Binaries> programs_;  // The latest first.
};

}  // namespace graphopt::gpu
