#include <algorithm>

#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/ops/conv/paired_gemm.h"
#include "cpu/select/layouts.h"
#include "cpu/select/selector.h"
#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/data_movement/slicing.h"

// A GEMM with a constant B and a Split of its columns, as in a fused QKV projection. It writes each part
// straight to its output.

namespace graphopt::cpu {
namespace {

struct GemmSplit {
  Convolution gemm;
  Selection selection;  ///< For the GEMM on its own.
};

std::optional<GemmSplit> gemm_split_of(const Node& node, const Selector& selector) {
  const auto epilogue = epilogue_of(node.op());
  const auto* split = epilogue.empty() ? nullptr : epilogue.back().op->as<ops::Split>();
  if (split == nullptr) return std::nullopt;
  const ir::Graph parts = ir::decompose(node, ir::Parts::MainOps);
  const Node& head = parts.nodes().front();
  const size_t rank = head.output()->type().rank();
  if (parts.nodes().size() != 2 || ops::resolve_axis(split->axis, rank) != rank - 1) return std::nullopt;
  const auto best = selector.select(head, Layout::Plain);
  if (!best || (best->kernel != &kImplicitGemm && best->kernel != &kPairedGemm && best->kernel != &kStrassen))
    return std::nullopt;

  Convolution gemm = *as_implicit_gemm(head, Layout::Plain);
  for (const ir::Value* output : node.outputs()) {
    if (output->dims().empty() || !output->dims().back().is_static()) return std::nullopt;
    gemm.parts.push_back(output->dims().back().value());
  }
  if (gemm.residual || gemm.slopes || std::ranges::count(gemm.parts, 0) > 0) return std::nullopt;
  return GemmSplit{std::move(gemm), static_cast<const Selection&>(*best)};
}

std::optional<LayoutOffer> offer_gemm_split(const Node& node, Layout region, const KernelContext& context) {
  const bool fits = region == Layout::Plain && gemm_split_of(node, *context.selector);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

KernelPtr make_gemm_split(const Node& node, const KernelContext& context) {
  const auto [gemm, selection] = *gemm_split_of(node, *context.selector);
  const KernelContext own{context.workers, selection.block_scale};
  KernelPtr kernel = selection.kernel == &kImplicitGemm
                         ? make_implicit_gemm(gemm, own)
                         : make_paired_gemm(gemm, selection.kernel == &kStrassen, node.has_free_sizes(), own);
  kernel->label(selection.kernel->algorithm, selection.reason);
  return kernel;
}

}  // namespace

const KernelDef kGemmSplit{.offer = offer_gemm_split, .make = make_gemm_split, .takes_free_sizes = true};

}  // namespace graphopt::cpu
