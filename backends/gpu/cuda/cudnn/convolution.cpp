#include "gpu/cuda/cudnn/convolution.h"

#include "base/format.h"
#include "base/overloaded.h"
#include "gpu/cuda/cudnn/method.h"

namespace graphopt::cuda::cudnn {
namespace {

gpu::LaunchSequence launches_for(const ir::Node& node, const Method& method,
                                 const std::shared_ptr<const Plan>& plan) {
  LibraryCall call(node);
  call.read(0, method.problem.image);
  call.read(1, method.problem.filters);
  if (method.writes_output) {
    call.write_output(method.problem.result);
  } else {
    call.write_sums(method.problem.result);
  }
  for (const StepArgument& argument : method.arguments) {
    std::visit(Overloaded{[&](size_t input) { call.read(input, argument.form); },
                          [&](float number) { call.read_number(number); }},
               argument.source);
  }
  return call.finish("cudnn_convolution", plan, plan->workspace_bytes());
}

/// Of the first method that has an engine. With none, one generated kernel does it all.
size_t launches_around_default(const std::vector<Method>& methods, Planner& planner) {
  for (const Method& method : methods) {
    if (planner.search(request_for(method.problem, method.filter))->has_engine())
      return method.generated_launches;
  }
  return 0;
}

}  // namespace

std::vector<gpu::Candidate> convolution_candidates(const ir::Node& node, Planner& planner) {
  std::vector<gpu::Candidate> candidates;
  for (Method& each : methods_for(node, planner)) {
    const auto method = std::make_shared<const Method>(std::move(each));
    const auto search = planner.search(request_for(method->problem, method->filter));
    const bool compiles = method->filter.engines == Engines::CompiledOnDemand && !planner.shares_kernels();
    for (size_t rank = 0; rank < method->plans; ++rank) {
      candidates.push_back({text("cudnn:{}:{}", method->kind, rank),
                            [&node, method, search, rank] {
                              const auto plan = search->plan(rank);
                              return plan ? std::optional(launches_for(node, *method, plan)) : std::nullopt;
                            },
                            compiles});
    }
  }
  return candidates;
}

bool strides_cost_a_launch(const ir::Node& node, const ir::Value& value, Planner& planner) {
  const size_t with_strides = launches_around_default(methods_for(node, planner), planner);
  return with_strides > 0 &&
         with_strides > launches_around_default(methods_for(node, planner, &value), planner);
}

}  // namespace graphopt::cuda::cudnn
