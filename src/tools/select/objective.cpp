#include <graphopt/selection.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.h"

namespace graphopt {

double Objective::cost(double compile_milliseconds, double inference_milliseconds) const {
  if (kind == Kind::Inference) return inference_milliseconds;
  if (kind == Kind::Compile) return compile_milliseconds;
  if (kind == Kind::Total) return compile_milliseconds + runs * inference_milliseconds;
  const double larger = std::max(compile_weight, inference_weight);
  return std::pow(compile_milliseconds, compile_weight / larger) *
         std::pow(inference_milliseconds, inference_weight / larger);
}

std::string to_string(const Objective& objective) {
  using enum Objective::Kind;
  if (objective.kind == Inference) return "inference time";
  if (objective.kind == Compile) return "compile time";
  if (objective.kind == Total)
    return text("compile time + {} run{}", objective.runs, objective.runs == 1 ? "" : "s");
  const auto power = [](double weight) { return weight == 1 ? "" : text("^{}", weight); };
  return text("compile time{} x inference time{}", power(objective.compile_weight),
              power(objective.inference_weight));
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"gain", "none", "loss", "idle", "wrong", "unmeasured"};
  return kNames[std::min(static_cast<size_t>(verdict), kNames.size() - 1)];
}

}  // namespace graphopt
