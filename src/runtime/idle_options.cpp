#include "runtime/idle_options.h"

#include "base/format.h"
#include "gpu/common/backend.h"

namespace graphopt::runtime {

std::vector<std::string> warnings_of_idle_options(const SessionOptions& asked, const Program::Setup& setup) {
  const SessionOptions& options = setup.options;
  std::vector<std::string> warnings;
  const auto warn_if = [&](bool is_idle, std::string_view option, std::string_view reason) {
    if (is_idle) warnings.push_back(text("{} has no effect: {}", option, reason));
  };
  const gpu::Backend* gpu = gpu::Backend::of(*setup.backend);
  const bool is_opencl = gpu != nullptr && gpu->driver().info().device.kind == Device::Kind::OpenCl;
  const bool has_choices = setup.backend->timings() != nullptr;
  constexpr std::string_view kNoChoice = "the backend has no kernels to choose among";

  warn_if(options.precision == Precision::BFloat16 && !options.passes.contains("AutoMixedPrecision"),
          "precision = bfloat16", "the pass AutoMixedPrecision is off, so the model runs in float32");
  warn_if(asked.replay != Replay::Automatic && gpu == nullptr, "replay", "the backend has no GPU");
  warn_if(asked.opencl_context != nullptr && !is_opencl, "opencl_context", "the backend is not opencl");
  warn_if(!asked.forced_algorithm.empty() && !has_choices, "forced_algorithm", kNoChoice);
  warn_if(asked.tune && !has_choices, "tune", kNoChoice);
  warn_if(asked.retune && !asked.tune, "retune", "tune is off");
  return warnings;
}

}  // namespace graphopt::runtime
