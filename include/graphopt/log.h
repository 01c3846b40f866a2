#pragma once

#include <graphopt/export.h>

#include <functional>
#include <string_view>

namespace graphopt {

enum class LogLevel {
  Info,     ///< A model was loaded, or a plan was compiled.
  Warning,  ///< The work goes on, but something is doubtful, slower or not stored.
};

using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

/// Where the whole process's messages go; an empty callback, the default, drops them. It is called on the
/// thread that has something to say, perhaps on several at once, and must not use a session. A call that has
/// begun may still be under way when this returns.
GRAPHOPT_API void set_log_callback(LogCallback callback);

}  // namespace graphopt
