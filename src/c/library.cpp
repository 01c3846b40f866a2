#include <graphopt/log.h>
#include <graphopt/version.h>

#include "c/errors.h"

static_assert(static_cast<int>(graphopt::LogLevel::Warning) == GRAPHOPT_LOG_WARNING);

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
const char* graphopt_version() { return graphopt::version().data(); }

graphopt_error* graphopt_set_log_callback(graphopt_log_callback callback, void* context) {
  return graphopt::c::attempt([&] {
    if (callback == nullptr) return graphopt::set_log_callback({});
    graphopt::set_log_callback([=](graphopt::LogLevel level, std::string_view message) {
      callback(context, static_cast<int32_t>(level), std::string(message).c_str());
    });
  });
}
