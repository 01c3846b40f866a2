#include <graphopt/explain.h>

#include <nlohmann/json.hpp>

#include "support/format.h"

namespace graphopt {
namespace {

using Json = nlohmann::ordered_json;

/// The format counts in microseconds.
Json span_of(const std::string& name, const std::string& category, double start, double milliseconds) {
  return {{"name", name},       {"cat", category},           {"ph", "X"}, {"pid", 1}, {"tid", 1},
          {"ts", 1000 * start}, {"dur", 1000 * milliseconds}};
}

}  // namespace

std::string to_chrome_trace(const Profile& profile) {
  Json events =
      Json::array({{{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", "graphopt"}}}}});
  const size_t runs = profile.steps.empty() ? 0 : profile.steps.front().run_milliseconds.size();
  double now = 0;
  for (size_t run = 0; run < runs; ++run) {
    const double start = now;
    const size_t enclosing = events.size();
    events.emplace_back();
    for (const StepReport& step : profile.steps) {
      const double milliseconds = run < step.run_milliseconds.size() ? step.run_milliseconds[run] : 0;
      Json& event = events.emplace_back(
          span_of(step.nodes.empty() ? step.op : step.nodes.front(), step.op, now, milliseconds));
      event["args"] = {
          {"op", step.op}, {"nodes", step.nodes}, {"kernel", step.kernel}, {"output", step.output}};
      now += milliseconds;
    }
    events[enclosing] = span_of(text("run {}", run + 1), "run", start, now - start);
  }
  const Json trace{{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}};
  return trace.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace graphopt
