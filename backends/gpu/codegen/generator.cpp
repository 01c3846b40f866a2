#include "gpu/codegen/generator.h"

#include <algorithm>

#include "gpu/codegen/family.h"
#include "gpu/codegen/index.h"
#include "ir/fused.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

namespace graphopt::gpu {
namespace {

using namespace codegen;

/// The first that covers an op takes it.
constexpr const Family* kFamilies[] = {
    &kViews,     &kElementwise,  &kConcat,        &kInterpolation,      &kGather,      &kGatherElements,
    &kGatherNd,  &kDataMovement, &kScatter,       &kTensorScatter,      &kTrilu,       &kTopK,
    &kScan,      &kGridSample,   &kConvTranspose, &kInterleave,         &kPooling,     &kLrn,
    &kReduction, &kArgReduction, &kSoftmax,       &kLayerNormalization, &kConvolution, &kMatMul,
    &kReadFrame, &kAttention,    &kBlockGather};

const Family* family_of(const ir::Node& node) {
  if (ir::has_chained_op(node.op())) {
    const ir::Op& last = *ir::epilogue_of(node.op()).back().op;
    const auto* found = std::ranges::find_if(
        kFamilies, [&](const Family* family) { return family->takes_prologues && family->covers(last); });
    return found != std::end(kFamilies) ? *found : nullptr;
  }
  const bool is_fused = node.op().is<ir::Fused>();
  const auto* found = std::ranges::find_if(kFamilies, [&](const Family* family) {
    return family->covers(ir::main_op(node.op())) && (family->takes_epilogues || !is_fused);
  });
  return found != std::end(kFamilies) ? *found : nullptr;
}

int64_t size_of(const ir::Value* value) { return value != nullptr ? ops::size_of(value->type().shape()) : 0; }

}  // namespace

std::string generator_refusal(const ir::Node& node) {
  const Family* family = family_of(node);
  if (family == nullptr) return text("it has no kernel for {}", node.op().name());
  if (std::string reason = type_refusal(node, is_computable); !reason.empty()) return reason;
  for (const auto values : {node.inputs(), node.outputs()}) {
    if (std::ranges::any_of(values, [](const ir::Value* value) { return size_of(value) > kMaxIndex; }))
      return "its 32-bit indices do not reach past 2^31 elements";
  }
  if (family != &kConcat && size_of(node.input(0)) == 0) return "it has no kernel for an empty input";
  return family->refusal(node);
}

std::vector<Candidate> generated_candidates(const ir::Node& node) {
  return family_of(node)->candidates(node);
}

}  // namespace graphopt::gpu
