#include <algorithm>
#include <map>

#include "base/format.h"
#include "base/markup.h"
#include "tools/report/pictures.h"
#include "tools/report/sections.h"
#include "tools/report/units.h"

namespace graphopt::tools {
namespace {

constexpr size_t kLongestName = 120;

Html ops_changed_by(const std::string& pass, const History& history) {
  Html html;
  const auto change = std::ranges::find(history.changes, pass, &PassChange::pass);
  if (change == history.changes.end()) return html;
  for (const bool is_added : {false, true}) {
    for (const auto& [op, count] : change->ops) {
      if ((count > 0) != is_added) continue;
      html += Html::element("span", is_added ? "whole green" : "whole red",
                            text("{}{} {}", is_added ? "+" : "−", std::abs(count), op)) +
              " ";
    }
  }
  return html;
}

/// One line for each reason, since a network repeats its blocks.
Html near_matches_of(const PassReport& pass) {
  std::map<std::string, std::vector<std::string>> nodes_by_reason;
  for (const auto& [node, reason] : pass.declined) nodes_by_reason[reason].push_back(node);
  Html lines;
  for (const auto& [reason, nodes] : nodes_by_reason) {
    const std::string others = nodes.size() > 1 ? text(" and {} more", nodes.size() - 1) : "";
    lines +=
        Html::element("div", {}, text("{}{}: {}", shortened(nodes.front(), kLongestName), others, reason));
  }
  return pass.declined.empty() ? Html() : folded(text("declined {}", pass.declined.size()), lines);
}

/// The first stands for all, and the tip has the rest.
Html names_of(const std::vector<std::string>& names) {
  if (names.empty()) return {};
  const Html others =
      names.size() > 1 ? Html::element("span", "faint", text(" +{}", names.size() - 1)) : Html();
  return Html::element("bdi", {}, shortened(names.front(), kLongestName), join(names, ", ")) + others;
}

Html cut_note(size_t count, std::string_view things) {
  return count > kMostRows ? note(text("Only {} of the {} {} are shown.", kMostRows, count, things)) : Html();
}

Html graph_pane(std::string_view title, const Outline& outline) {
  const auto shown = std::span(outline).first(std::min(outline.size(), kMostRows));
  Html rows;
  for (const OutlineNode& node : shown) {
    rows += Html::element("div", {},
                          Html::element("b", {}, node.op) + names_of(node.names) +
                              Html::element("span", "faint", " · " + shortened(node.output, kLongestName)));
  }
  const auto nodes = std::ranges::count(outline, OutlineNode::Kind::Op, &OutlineNode::kind);
  const Html graph =
      Html::picture(draw_tracks(shown), "Which node reads which") + Html::element("div", "rows", rows);
  return Html::element("div", {},
                       Html::element("h3", {}, text("{}: {} node{}", title, nodes, nodes == 1 ? "" : "s")) +
                           Html::element("div", "scroll graph", graph) + cut_note(outline.size(), "rows"));
}

Html key(std::string_view colour, std::string_view meaning) {
  return Html::element("span", colour, "■ ") + meaning;
}

}  // namespace

Html passes_section(const History& history, const Inspection& inspection) {
  HtmlTable table({{"Pass"}, {"Stage"}, {"Rewrites", "number"}, {"Time", "number"}, {"Change", "name"}});
  std::vector<std::string> idle;
  std::vector<std::string> off;
  for (const PassReport& pass : inspection.passes) {
    if (pass.rewrites == 0 && pass.declined.empty()) {
      (pass.enabled ? idle : off).push_back(pass.name);
      continue;
    }
    Html change = ops_changed_by(pass.name, history);
    if (change.markup().empty() && pass.rewrites > 0) {
      const std::vector<PassInfo> all = available_passes();
      if (const auto info = std::ranges::find(all, pass.name, &PassInfo::name); info != all.end())
        change = Html::element("span", "faint", info->description);
    }
    table.add_row({pass.name, pass.stage, text("{}", pass.rewrites), in_milliseconds(pass.milliseconds),
                   change + near_matches_of(pass)});
  }
  for (const PassChange& change : history.changes) {
    const bool is_pass = std::ranges::count(inspection.passes, change.pass, &PassReport::name) > 0;
    if (!is_pass && !change.ops.empty())
      table.add_row({change.pass, "always", "", "", ops_changed_by(change.pass, history)});
  }
  Html html =
      note("A pass's time leaves out the kernels and packed weights that it leads to.") + table.html();
  if (!idle.empty()) html += folded(text("{} found nothing to do", idle.size()), note(join(idle, ", ")));
  if (!off.empty()) html += folded(text("{} switched off", off.size()), note(join(off, ", ")));
  return html;
}

Html steps_section(const Profile& profile) {
  std::vector<const StepReport*> steps;
  steps.reserve(profile.steps.size());
  for (const StepReport& step : profile.steps) steps.push_back(&step);
  std::ranges::stable_sort(steps, std::greater(), &StepReport::milliseconds);
  steps.resize(std::min(steps.size(), kMostRows));

  HtmlTable table({{"Step", "number"},
                   {"Nodes", "name"},
                   {"Op"},
                   {"Kernel"},
                   {"Time", "number"},
                   {"Of the peak", "number"}});
  for (const StepReport* step : steps) {
    table.add_row({text("{}", step - profile.steps.data()), names_of(step->nodes),
                   Html::element("span", {}, step->op, step->output),
                   Html::element("span", step->is_reference ? "red" : "faint", step->kernel),
                   in_milliseconds(step->milliseconds) +
                       Html::bar(step->milliseconds / steps[0]->milliseconds, "faint"),
                   step->peak_share > 0
                       ? text("{:.0f}%", 100 * step->peak_share) + Html::bar(step->peak_share, "blue")
                       : Html()});
  }
  const std::string integers =
      profile.integer_peak_gops > 0 ? text(", or {:.0f} GOP/s in integers", profile.integer_peak_gops) : "";
  const std::string peak =
      profile.peak_gflops > 0
          ? text(
                "The measured peak is {:.0f} GFLOP/s{}. At that rate the remaining multiplications take {}. ",
                profile.peak_gflops, integers, in_milliseconds(profile.bound_milliseconds))
          : "This backend measures no peak. ";
  return note(peak + "Each step is as wide as its median time: " +
              key("blue", "as high as its share of the peak, ") + key("grey", "not held to a peak, ") +
              key("red", "a reference kernel.")) +
         Html::element("div", "wide",
                       Html::picture(draw_steps(profile), "Each step's time and share of the peak")) +
         table.html() + cut_note(profile.steps.size(), "steps");
}

Html arena_section(const Inspection& inspection, const Profile& profile) {
  Html html;
  for (const bool is_on_device : {false, true}) {
    const size_t blocks = std::ranges::count(inspection.arena, is_on_device, &ArenaBlock::is_on_device);
    if (blocks == 0) continue;
    const std::string size = is_on_device
                                 ? text("On the device, {}. ", in_bytes(inspection.device.arena_bytes))
                                 : text("The arena has {}, of which at most {} are in use at once. ",
                                        in_bytes(inspection.arena_bytes), in_bytes(inspection.live_bytes));
    html += note(size + "Each block stands at its address while it is in use: " + key("blue", "tensors, ") +
                 key("orange", "kernels' scratch memory."));
    html += Html::element(
        "div", "wide", Html::picture(draw_arena(inspection, profile, is_on_device), "The arena over time"));
    html += cut_note(blocks, "blocks");
  }
  return html.markup().empty() ? note("No plan that follows from the input shapes needs an arena.") : html;
}

Html graphs_section(const History& history, const Inspection& inspection) {
  return note("In running order, without constants: " + key("blue", "the model's nodes, ") +
              key("orange", "nodes that a pass put in.")) +
         Html::element("div", "pair",
                       graph_pane("As imported", history.imported) +
                           graph_pane("After the passes", inspection.outline));
}

}  // namespace graphopt::tools
