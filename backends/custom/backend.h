#pragma once

#include <memory>

#include "custom/plugin.h"
#include "target/backend.h"

namespace graphopt::custom {

/// Gives the plug-in the ops that it claims, plain and taken out of any fusion, and `host` the rest.
std::unique_ptr<target::Backend> make_backend(std::unique_ptr<target::Backend> host, Plugin plugin);

}  // namespace graphopt::custom
