#include <graphopt/selection.h>

#include <array>

#include "base/format.h"
#include "base/markup.h"
#include "platform/library_call.h"
#include "tools/common/json.h"

// A selection as JSON and as CSV. Programs depend on both: add fields, but rename none.

namespace graphopt {
namespace {

using tools::Json;

Json json_of(const Estimate& estimate, bool is_known) {
  if (!is_known) return {};
  return {{"value", estimate.value}, {"low", estimate.low}, {"high", estimate.high}};
}

Json json_of(const Effect& effect) {
  Json json{{"verdict", to_string(effect.verdict)}};
  if (effect.rounds > 0) {
    json["rounds"] = effect.rounds;
    json["gain"] = json_of(effect.gain, true);
    json["inference_gain"] = json_of(effect.inference_gain, true);
    json["compile_gain"] = json_of(effect.compile_gain, true);
  }
  if (!effect.fault.empty()) json["fault"] = effect.fault;
  return json;
}

Json json_of(const Objective& objective) {
  constexpr std::array kKinds{"inference", "compile", "composite", "total"};
  Json json{{"kind", kKinds.at(static_cast<size_t>(objective.kind))}};
  if (objective.kind == Objective::Kind::Composite) {
    json["compile_weight"] = objective.compile_weight;
    json["inference_weight"] = objective.inference_weight;
  }
  if (objective.kind == Objective::Kind::Total) json["runs"] = objective.runs;
  return json;
}

Json json_of(const RankedPass& pass) {
  return {{"name", pass.name},
          {"level", pass.level > 0 ? Json(pass.level) : Json()},
          {"effect", json_of(pass.effect)},
          {"alone", json_of(pass.alone)},
          {"together_with", pass.together_with},
          {"enabled_by", pass.enabled_by},
          {"rewrites", pass.rewrites},
          {"milliseconds", pass.milliseconds}};
}

Json json_of(const Level& level, bool has_curves) {
  Json trials = Json::array();
  for (const auto& [passes, effect] : level.trials) {
    if (effect.verdict != Verdict::Idle) trials.push_back({{"passes", passes}, {"effect", json_of(effect)}});
  }
  return {{"added", level.added},
          {"passes", level.passes},
          {"selected", level.is_selected},
          {"effect", json_of(level.effect)},
          {"inference_ms", json_of(level.inference_milliseconds, has_curves)},
          {"compile_ms", json_of(level.compile_milliseconds, has_curves)},
          {"score", json_of(level.score, has_curves)},
          {"trials", std::move(trials)}};
}

Json json_of(const Selection& selection) {
  Json ranking = Json::array();
  for (const RankedPass& pass : selection.ranking) ranking.push_back(json_of(pass));
  Json levels = Json::array();
  for (const Level& level : selection.levels) levels.push_back(json_of(level, selection.curve_rounds > 0));
  return {{"model", selection.model},
          {"backend", std::string(selection.options.backend)},
          {"machine", selection.machine},
          {"threads", selection.threads},
          {"objective", json_of(selection.objective)},
          {"complete", selection.is_complete},
          {"seconds", selection.seconds},
          {"plans", selection.plans},
          {"measurements", selection.measurements},
          {"resumed", selection.resumed},
          {"curve_rounds", selection.curve_rounds},
          {"warnings", selection.warnings},
          {"passes", selection.options.passes.names()},
          {"tuning", json_of(selection.tuning)},
          {"ranking", std::move(ranking)},
          {"levels", std::move(levels)}};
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
  return library_call([&] { return tools::dump_json(json_of(selection), 2); });
}

std::string to_csv(const Selection& selection) {
  return library_call([&] { return csv_of(selection); });
}

}  // namespace graphopt
