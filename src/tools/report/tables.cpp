#include <graphopt/selection.h>

#include <array>

#include "base/format.h"
#include "base/markup.h"
#include "platform/library_call.h"
#include "tools/json_text.h"

// A selection as JSON and as CSV. Programs depend on both: add fields, but rename none.

namespace graphopt {
namespace {

using Json = tools::JsonText;

Json json_of(const Estimate& estimate, bool is_known) {
  if (!is_known) return {};
  return Json::object({{"value", estimate.value}, {"low", estimate.low}, {"high", estimate.high}});
}

Json json_of(const Effect& effect) {
  Json::Fields fields{{"verdict", to_string(effect.verdict)}};
  if (effect.rounds > 0) {
    fields.emplace_back("rounds", effect.rounds);
    fields.emplace_back("gain", json_of(effect.gain, true));
    fields.emplace_back("inference_gain", json_of(effect.inference_gain, true));
    fields.emplace_back("compile_gain", json_of(effect.compile_gain, true));
  }
  if (!effect.fault.empty()) fields.emplace_back("fault", effect.fault);
  return Json::object(fields);
}

Json json_of(const Objective& objective) {
  constexpr std::array kKinds{"inference", "compile", "composite", "total"};
  Json::Fields fields{{"kind", kKinds.at(static_cast<size_t>(objective.kind))}};
  if (objective.kind == Objective::Kind::Composite) {
    fields.emplace_back("compile_weight", objective.compile_weight);
    fields.emplace_back("inference_weight", objective.inference_weight);
  }
  if (objective.kind == Objective::Kind::Total) fields.emplace_back("runs", objective.runs);
  return Json::object(fields);
}

Json json_of(const RankedPass& pass) {
  return Json::object({{"name", pass.name},
                       {"level", pass.level > 0 ? Json(pass.level) : Json()},
                       {"effect", json_of(pass.effect)},
                       {"alone", json_of(pass.alone)},
                       {"together_with", Json::array(pass.together_with)},
                       {"enabled_by", Json::array(pass.enabled_by)},
                       {"rewrites", pass.rewrites},
                       {"milliseconds", pass.milliseconds}});
}

Json json_of(const Level& level, bool has_curves) {
  std::vector<Json> trials;
  for (const auto& [passes, effect] : level.trials) {
    if (effect.verdict != Verdict::Idle)
      trials.push_back(Json::object({{"passes", Json::array(passes)}, {"effect", json_of(effect)}}));
  }
  return Json::object({{"added", Json::array(level.added)},
                       {"passes", level.passes},
                       {"selected", level.is_selected},
                       {"effect", json_of(level.effect)},
                       {"inference_ms", json_of(level.inference_milliseconds, has_curves)},
                       {"compile_ms", json_of(level.compile_milliseconds, has_curves)},
                       {"score", json_of(level.score, has_curves)},
                       {"trials", Json::array(trials)}});
}

Json json_of(const Selection& selection) {
  const auto of_pass = [](const RankedPass& pass) { return json_of(pass); };
  const auto of_level = [&](const Level& level) { return json_of(level, selection.curve_rounds > 0); };
  return Json::object({{"model", selection.model},
                       {"backend", selection.options.backend},
                       {"machine", selection.machine},
                       {"threads", selection.threads},
                       {"objective", json_of(selection.objective)},
                       {"complete", selection.is_complete},
                       {"seconds", selection.seconds},
                       {"plans", selection.plans},
                       {"measurements", selection.measurements},
                       {"resumed", selection.resumed},
                       {"curve_rounds", selection.curve_rounds},
                       {"warnings", Json::array(selection.warnings)},
                       {"passes", Json::array(selection.options.passes.names())},
                       {"tuning", json_of(selection.tuning)},
                       {"ranking", Json::array(selection.ranking, of_pass)},
                       {"levels", Json::array(selection.levels, of_level)}});
}

std::string cells_of(const Estimate& estimate, const Effect& effect) {
  return effect.rounds > 0 ? text("{:.4f},{:.4f},{:.4f}", estimate.value, estimate.low, estimate.high) : ",,";
}

std::string csv_of(const Selection& selection) {
  std::string csv =
      "rank,pass,level,verdict,gain,gain_low,gain_high,inference_gain,inference_gain_low,inference_gain_high,"
      "compile_gain,compile_gain_low,compile_gain_high,rounds,together_with,enabled_by,rewrites,milliseconds,"
      "fault\n";
  for (size_t rank = 1; const RankedPass& pass : selection.ranking) {
    const Effect& effect = pass.effect;
    csv += text("{},{},{},{},{},{},{},{},{},{},{},{:.3f},{}\n", rank++, as_csv(pass.name),
                pass.level > 0 ? text("{}", pass.level) : "", effect.verdict, cells_of(effect.gain, effect),
                cells_of(effect.inference_gain, effect), cells_of(effect.compile_gain, effect), effect.rounds,
                as_csv(join(pass.together_with, " ")), as_csv(join(pass.enabled_by, " ")), pass.rewrites,
                pass.milliseconds, as_csv(effect.fault));
  }
  return csv;
}

}  // namespace

std::string to_json(const Selection& selection) {
  return library_call([&] { return json_of(selection).indented(); });
}

std::string to_csv(const Selection& selection) {
  return library_call([&] { return csv_of(selection); });
}

}  // namespace graphopt
