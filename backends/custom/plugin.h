#pragma once

#include <graphopt/extension.h>

#include <memory>
#include <string>

#include "ir/graph.h"
#include "target/kernel.h"

namespace graphopt::custom {

/// A user's backend in the compiler's terms. Nothing but an Error that names the backend leaves it.
class Plugin {
 public:
  Plugin(std::string name, const BackendFactory& factory, const SessionOptions& options);

  // The node is static, plain and not fused.
  bool claims(const ir::Node& node) const;
  target::KernelPtr lower(const ir::Node& node) const;

 private:
  std::string name_;
  std::shared_ptr<const CustomBackend> backend_;
};

}  // namespace graphopt::custom
