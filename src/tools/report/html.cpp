#include <graphopt/explain.h>

#include <filesystem>

#include "base/format.h"
#include "platform/library_call.h"
#include "tools/report/sections.h"
#include "tools/report/units.h"

namespace graphopt::tools {
namespace {

Html header_of(const History& history, const Inspection& inspection, const Profile& profile,
               const Selection* selection) {
  Html figures;
  const auto add = [&](const std::string& figure, std::string_view meaning) {
    figures += Html::element("div", {}, Html::element("b", {}, figure) + meaning);
  };
  if (selection != nullptr)
    add(text("{} of {}", selection->options.passes.names().size(), selection->ranking.size()), "passes kept");
  add(in_milliseconds(profile.milliseconds), "sum of the steps");
  if (profile.bound_milliseconds > 0)
    add(text("{:.0f}%", 100 * profile.bound_milliseconds / profile.milliseconds), "of the peak");
  add(text("{}", profile.steps.size()), profile.steps.size() == 1 ? "step" : "steps");
  add(in_bytes(inspection.arena_bytes + inspection.device.arena_bytes), "arena");
  add(in_bytes(inspection.weight_bytes), "weights");
  return note(text("{}, {} thread{} · {}", history.backend, history.threads, history.threads == 1 ? "" : "s",
                   history.machine)) +
         Html::element("div", "figures", figures);
}

}  // namespace
}  // namespace graphopt::tools

std::string graphopt::to_html(const History& history, const Inspection& inspection, const Profile& profile,
                              const Selection* selection) {
  using namespace tools;
  return library_call([&] {
    Page page;
    if (selection != nullptr) page.add_section("Which passes pay", selection_section(*selection));
    page.add_section("What each pass changed", passes_section(history, inspection));
    page.add_section("Time by step", steps_section(profile));
    page.add_section("The arena over time", arena_section(inspection, profile));
    page.add_section("The graph before and after", graphs_section(history, inspection));
    return page.document(std::filesystem::path(history.model).filename().native(),
                         header_of(history, inspection, profile, selection));
  });
}
