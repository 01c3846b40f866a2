#include <utility>

#include "base/format.h"
#include "tools/report/pictures.h"
#include "tools/report/sections.h"

namespace graphopt::tools {
namespace {

Html verdict_of(const Effect& effect) {
  const Verdict verdict = effect.verdict;
  const bool is_bad = verdict == Verdict::Loss || verdict == Verdict::Wrong;
  return Html::element("span",
                       verdict == Verdict::Gain ? "bold green"
                       : is_bad                 ? "bold red"
                                                : "faint",
                       to_string(verdict));
}

/// A change that may be none is not given as a number.
Html change_of(const Effect& effect, const Estimate& gain) {
  if (effect.rounds == 0) return {};
  const bool is_clear = gain.low > 0 || gain.high < 0;
  return Html(is_clear ? text("{:+.1f}% ", -100 * gain.value) : "") +
         Html::element("span", "faint", text("({:+.1f} to {:+.1f})", -100 * gain.high, -100 * gain.low));
}

std::string remark_on(const RankedPass& pass) {
  std::vector<std::string> remarks;
  if (!pass.effect.fault.empty()) remarks.push_back(pass.effect.fault);
  if (!pass.together_with.empty()) return "none of them gained alone";
  if (!pass.enabled_by.empty()) remarks.push_back("idle before " + join(pass.enabled_by, ", "));
  if (pass.level == 0 && pass.alone.verdict == Verdict::Gain)
    remarks.push_back(text("alone it saves {:.0f}%", 100 * pass.alone.gain.value));
  return join(remarks, "; ");
}

}  // namespace

Html selection_section(const Selection& selection) {
  HtmlTable table({{"Level", "number"},
                   {"Pass"},
                   {"Verdict"},
                   {"Objective", "number"},
                   {"Inference", "number"},
                   {"Compile", "number"},
                   {"Remarks", "name"}});
  const auto add_row = [&](size_t level, std::string_view name, const Effect& effect,
                           std::string_view remark) {
    table.add_row({level > 0 ? text("{}", level) : "", name, verdict_of(effect),
                   change_of(effect, effect.gain), change_of(effect, effect.inference_gain),
                   change_of(effect, effect.compile_gain), remark});
  };
  std::vector<std::string> idle;
  size_t last_level = 0;
  for (const RankedPass& pass : selection.ranking) {
    if (std::exchange(last_level, pass.level) == pass.level && pass.level > 0)
      continue;  // A level has one row.
    const std::string names =
        pass.name + join(pass.together_with, "", [](const std::string& other) { return " + " + other; });
    const bool says_nothing = pass.effect.verdict == Verdict::Idle && pass.alone.verdict != Verdict::Gain;
    says_nothing ? idle.push_back(pass.name) : add_row(pass.level, names, pass.effect, remark_on(pass));
  }
  if (selection.tuning.verdict != Verdict::Unmeasured)
    add_row(0, "tuned kernels", selection.tuning, selection.tuning.fault);

  Html html =
      note(text("Each shaded level adds what lowers {} most. Bars and brackets are 99% confidence intervals. "
                "It took {:.0f} s, for {} timed loads of {} different plans.",
                selection.objective, selection.seconds, selection.measurements, selection.plans));
  if (!selection.is_complete)
    html += Html::element("p", "bold red", "The time budget ran out, so the selection is not complete.");
  for (const std::string& warning : selection.warnings) html += Html::element("p", "orange", warning);
  html += Html::element(
      "div", "wide", Html::picture(draw_curves(selection), "Times and score against the number of passes"));
  return html + table.html() +
         folded(text("{} passes leave the plan as it is", idle.size()), note(join(idle, ", ")));
}

}  // namespace graphopt::tools
