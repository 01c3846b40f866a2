#include "target/backend.h"

#include "target/host_executable.h"
#include "target/timings.h"

namespace graphopt::target {

std::unique_ptr<Executable> Backend::compile(Plan plan) const {
  return std::make_unique<HostExecutable>(std::move(plan));
}

const DeviceApi& Backend::device_api() const {
  // Never destroyed, so that a session can run while the program exits.
  static const DeviceApi& host = *new DeviceApi;
  return host;
}

std::string Backend::machine() const { return timings() != nullptr ? timings()->scope().processor : ""; }

}  // namespace graphopt::target
