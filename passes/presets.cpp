#include <graphopt/passes.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "base/fail.h"
#include "base/spelling.h"

namespace graphopt {
namespace {

// docs/tuning.md has the measurements behind these.

/// SiblingFusion copies weights, which takes as long as all other passes together.
PassSet quick() { return PassSet::defaults().disable("SiblingFusion"); }

PassSet minimal() {
  PassSet passes = PassSet::none();
  // The passes that gained by themselves on a convolutional network.
  for (const char* name : {"NchwcTransformer", "NhwcTransformer", "QdqFusion", "MemoryReuse", "ConcatInPlace",
                           "QuickGeluFusion", "ConvActivationFusion", "ConvAddActivationFusion"})
    passes.enable(name);
  // The passes whose work the exporter had already done in the measured models, and those that other options
  // need.
  for (const char* name : {"ConstantFolding", "ConvBNFusion", "FreeDimensionOverrideTransformer",
                           "AutoMixedPrecision", "MemcpyTransformer"})
    passes.enable(name);
  return passes;
}

// ONNX Runtime's levels. Each keeps what other options need, and the memory planner's passes.

PassSet without_stages(std::initializer_list<std::string_view> stages) {
  PassSet passes = PassSet::defaults();
  for (const PassInfo& pass : available_passes()) {
    if (std::ranges::count(stages, pass.stage) > 0) passes.disable(pass.name);
  }
  return passes;
}

PassSet basic() {
  return without_stages({"fuse", "quantize", "combine", "layout", "chain"}).enable("ConvBNFusion");
}
PassSet extended() { return without_stages({"layout", "chain"}); }

struct Preset {
  std::string_view name;
  PassSet (*make)();
};

constexpr auto kPresets = std::to_array<Preset>({{"default", PassSet::defaults},
                                                 {"quick", quick},
                                                 {"minimal", minimal},
                                                 {"none", PassSet::none},
                                                 {"basic", basic},
                                                 {"extended", extended},
                                                 {"all", PassSet::defaults}});

}  // namespace

std::vector<std::string> available_presets() {
  std::vector<std::string> names;
  names.reserve(kPresets.size());
  for (const Preset& preset : kPresets) names.emplace_back(preset.name);
  return names;
}

PassSet PassSet::preset(std::string_view name) {
  for (const Preset& preset : kPresets) {
    if (equal_ignoring_case(preset.name, name)) return preset.make();
  }
  fail(ErrorCode::InvalidArgument, "unknown preset {}; there are {}", quote(name),
       join(available_presets(), ", "));
}

}  // namespace graphopt
