#include "gpu/cuda/cudnn/attention.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "gpu/codegen/attention_kernel.h"
#include "gpu/cuda/cudnn/attention_graph.h"
#include "gpu/cuda/cudnn/planner.h"
#include "ops/attention/attention.h"
#include "tensor/elements.h"

namespace graphopt::cuda::cudnn {
namespace {

constexpr size_t kAttentionPlans = 3;

/// Fewer queries or keys fill too little of an engine's tile to be worth a second of compiling, which a
/// decoder would pay again for each new length.
constexpr int64_t kShortestSequence = 16;

bool has_sound_attention(const Context& context) {
  constexpr int kAmpere = 80;
  const size_t version = context.cudnn.get_version.unchecked();
  // NVIDIA's own frontend refuses these two, for bugs in their attention.
  return context.gpu.architecture >= kAmpere && version != 91000 && version != 91001;
}

/// cuDNN does not say what becomes of a query whose keys are all hidden, and a mask such as -3.4e38 overflows
/// in a kernel that takes its exponentials to base 2. The model gives such a query zeros, NaN or the values'
/// mean.
bool may_need_repair(const ir::Value* mask) {
  if (mask == nullptr) return false;
  return !mask->constant() ||
         !std::ranges::all_of(read_elements<double>(mask->constant()->tensor()),
                              [](double x) { return std::abs(x) <= gpu::codegen::kModerateMask; });
}

/// A plan whose tensors start within its arguments, as the keys do in a fused QKV product.
class OffsetPlan final : public DeviceKernel {
 public:
  OffsetPlan(std::shared_ptr<const Plan> plan, std::vector<size_t> offsets)
      : plan_(std::move(plan)), offsets_(std::move(offsets)) {}

  Call bind(Stream& stream, std::vector<void*> arguments) const override {
    for (size_t i = 0; i < offsets_.size(); ++i)
      arguments[i] = static_cast<std::byte*>(arguments[i]) + offsets_[i];
    return plan_->bind(stream, std::move(arguments));
  }

 private:
  std::shared_ptr<const Plan> plan_;
  std::vector<size_t> offsets_;
};

gpu::LaunchSequence attention_launches(const ir::Node& node, const AttentionGraph& graph,
                                       std::shared_ptr<const Plan> plan) {
  gpu::LaunchSequence sequence;
  std::vector<gpu::Parameter> parameters;
  std::vector<size_t> offsets;
  for (const AttentionGraph::Operand& operand : graph.operands) {
    parameters.push_back(operand.parameter);
    offsets.push_back(operand.offset);
  }
  if (plan->workspace_bytes() > 0)
    parameters.push_back(
        {sequence.add_scratch(plan->workspace_bytes()), gpu::Access::Write, ElementType::UInt8});
  sequence.launches.push_back({"cudnn_attention", std::move(parameters),
                               std::make_shared<const OffsetPlan>(std::move(plan), std::move(offsets))});
  if (may_need_repair(node.input(ops::Attention::kMask)))
    sequence.launches.push_back(gpu::codegen::attention_repair(gpu::AttentionProblem::of(node)));
  return sequence;
}

class AttentionLibrary final : public gpu::Library {
 public:
  /// Without a planner, it offers nothing.
  explicit AttentionLibrary(std::shared_ptr<Planner> planner) : planner_(std::move(planner)) {}

  std::vector<gpu::Candidate> candidates(const ir::Node& node) const override {
    if (!planner_ || !node.op().is<ops::Attention>() || !gpu::generator_refusal(node).empty()) return {};
    const gpu::AttentionProblem problem = gpu::AttentionProblem::of(node);
    if (min(problem.queries.rows(), problem.keys.rows()).value() < kShortestSequence) return {};
    const std::optional<AttentionGraph> graph = AttentionGraph::of(problem);
    if (!graph) return {};

    const std::shared_ptr<Search> search = planner_->search(graph->request());
    std::vector<gpu::Candidate> candidates;
    candidates.reserve(kAttentionPlans);
    for (size_t rank = 0; rank < kAttentionPlans; ++rank) {
      candidates.push_back({text("cudnn:attention:{}", rank),
                            [&node, graph = *graph, search, rank] {
                              const auto plan = search->plan(rank);
                              return plan ? std::optional(attention_launches(node, graph, plan))
                                          : std::nullopt;
                            },
                            /*compiles_for_each_shape=*/true});
    }
    return candidates;
  }

 private:
  std::shared_ptr<Planner> planner_;
};

}  // namespace

std::unique_ptr<gpu::Library> make_attention_library(ContextPtr context, Precision precision,
                                                     std::shared_ptr<target::KernelCache> cache,
                                                     std::string_view description) {
  if (!has_sound_attention(*context)) return std::make_unique<AttentionLibrary>(nullptr);
  return std::make_unique<AttentionLibrary>(
      std::make_shared<Planner>(std::move(context), precision, std::move(cache), description));
}

}  // namespace graphopt::cuda::cudnn
