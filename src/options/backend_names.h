#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace graphopt::options {

/// How the `backend` option names one backend.
struct BackendSyntax {
  /// What may follow a colon.
  enum class Suffix : uint8_t { None, DeviceNumber, Any };

  std::string name;
  Suffix suffix = Suffix::None;
};

/// available_backends(), and those that this build lacks. The registry defines both.
std::vector<BackendSyntax> known_backends();

}  // namespace graphopt::options
