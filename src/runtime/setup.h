#pragma once

#include <graphopt/options.h>

#include <memory>
#include <string>
#include <vector>

#include "target/backend.h"

namespace graphopt::runtime {

/// A session's checked options and its started backend. It comes first, so that a mistake in them costs no
/// load.
struct Setup {
  /// With no backend given, the options name it.
  explicit Setup(SessionOptions requested, std::unique_ptr<target::Backend> given = nullptr);

  std::string machine() const { return backend->machine(); }

  SessionOptions options;
  std::unique_ptr<target::Backend> backend;
  std::vector<std::string> warnings;  ///< About this load, and so not stored with the model.
};

}  // namespace graphopt::runtime
