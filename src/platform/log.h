#pragma once

#include <graphopt/log.h>

#include <string>

#include <absl/functional/function_ref.h>

namespace graphopt {

/// `message` is spelled only if someone listens. A std::exception from it or from the listener is dropped.
void log_message(LogLevel level, absl::FunctionRef<std::string()> message);

}  // namespace graphopt
