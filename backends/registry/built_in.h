#pragma once

#include <graphopt/extension.h>

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "options/backend_names.h"
#include "target/backend.h"

namespace graphopt::registry {

struct Entry : options::BackendSyntax {
  std::function<std::unique_ptr<target::Backend>(const SessionOptions&)> make;

  /// A backend that this build lacks keeps its name, and `make` says what is missing.
  bool is_built = true;
};

std::list<Entry> built_in_backends();

/// A user's backend, with a built-in one for the nodes that it does not claim.
Entry custom_backend(const std::string& name, BackendFactory factory);

}  // namespace graphopt::registry
