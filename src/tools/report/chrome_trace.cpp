#include <graphopt/explain.h>

#include "base/format.h"
#include "platform/library_call.h"
#include "tools/common/json.h"

namespace graphopt::tools {
namespace {

/// The format counts in microseconds.
Json span_of(const std::string& name, const std::string& category, double start, double milliseconds) {
  return {{"name", name},       {"cat", category},           {"ph", "X"}, {"pid", 1}, {"tid", 1},
          {"ts", 1000 * start}, {"dur", 1000 * milliseconds}};
}

Json event_of(const StepReport& step, double start, double milliseconds) {
  Json event = span_of(step.nodes.empty() ? step.op : step.nodes.front(), step.op, start, milliseconds);
  event["args"] = {{"op", step.op}, {"nodes", step.nodes}, {"kernel", step.kernel}, {"output", step.output}};
  return event;
}

Json trace_of(const Profile& profile) {
  Json events = Json::array();
  events.push_back({{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", "graphopt"}}}});
  const size_t runs = profile.steps.empty() ? 0 : profile.steps.front().run_milliseconds.size();
  double now = 0;
  for (size_t run = 0; run < runs; ++run) {
    const double start = now;
    const size_t enclosing = events.size();
    events.emplace_back();
    for (const StepReport& step : profile.steps) {
      const double milliseconds = run < step.run_milliseconds.size() ? step.run_milliseconds[run] : 0;
      events.push_back(event_of(step, now, milliseconds));
      now += milliseconds;
    }
    events[enclosing] = span_of(text("run {}", run + 1), "run", start, now - start);
  }
  return {{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}};
}

}  // namespace
}  // namespace graphopt::tools

std::string graphopt::to_chrome_trace(const Profile& profile) {
  return library_call([&] { return tools::dump_json(tools::trace_of(profile)); });
}
