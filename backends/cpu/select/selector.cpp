#include "cpu/select/selector.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/spelling.h"
#include "cpu/select/layouts.h"
#include "cpu/select/rebuilt_kernel.h"
#include "ir/fused.h"
#include "ops/attention/attention.h"
#include "ops/elementwise/cast.h"
#include "ops/quantization/quantization.h"
#include "ops/recurrent/recurrent.h"
#include "reference/backend.h"
#include "target/choices.h"

namespace graphopt::cpu {
namespace {

constexpr std::string_view kWinogradFamily = "winograd";

std::string_view known_algorithm(std::string_view name) {
  std::set<std::string_view> known;
  for (const KernelDef* kernel : all_kernels()) {
    if (kernel->algorithm.empty()) continue;
    if (equal_ignoring_case(kernel->algorithm, name)) return kernel->algorithm;
    known.insert(kernel->algorithm);
  }
  fail(ErrorCode::InvalidArgument, "unknown algorithm {}; there are {}", quote(name), join(known, ", "));
}

bool has_empty_data(const Node& node) {
  const std::string_view op = node.op().name();
  const bool skips_empty_inputs =
      op == "Concat" || op == "ScatterND" || op == "ScatterElements" || op == "UpdateCache";
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const bool is_data = node.input(i) != nullptr && node.op().signature().input(i).is_data;
    if (is_data && node.input(i)->type().is_empty() && !skips_empty_inputs) return true;
  }
  return std::ranges::any_of(node.outputs(), &ir::Type::is_empty, &ir::Value::type);
}

/// Only conversions write elements that share a byte.
bool has_addressable_result(const Node& node) {
  return bit_width(node.output()->type().element()) >= 8 || node.op().is<ops::Cast, ops::QuantizeLinear>() ||
         node.op().name() == "BitCast";
}

std::span<const KernelDef* const> kernels_for(const Node& node, Layout region) {
  const auto found = kernels_by_op().find(dispatch_op(node).name());
  const bool is_supported = found != kernels_by_op().end() && !has_empty_data(node) &&
                            has_addressable_result(node) &&
                            (block_size(region) == 1 || region == native_blocked_layout());
  return is_supported ? std::span(found->second) : std::span<const KernelDef* const>();
}

/// Trained weights and Softmax produce subnormal numbers, which some processors multiply a hundred times more
/// slowly. Where exactness decides they must be kept: an epilogue may add one as an epsilon before a
/// logarithm.
bool may_flush_subnormals(const Node& node) {
  if (node.op().is<ops::Attention>() || dynamic_cast<const ops::Recurrent*>(&node.op()) != nullptr)
    return true;
  return (main_op(node.op()).traits().gemm_like || dispatch_op(node).traits().gemm_like) &&
         node.exactness == ir::Exactness::None;
}

/// Whether its speed hinges on a layout or an algorithm, which a plan must choose before the sizes are known.
bool needs_choice(const Node& node) {
  const ir::Traits& traits = main_op(node.op()).traits();
  return traits.gemm_like || traits.layout_sensitive;
}

}  // namespace

std::vector<target::Candidate> tunable(std::span<const Candidate> candidates, Layout region) {
  std::vector<target::Candidate> named;
  for (const Candidate& candidate : candidates) {
    if (candidate.kernel->algorithm.empty()) continue;
    named.push_back(
        {std::string(candidate.kernel->algorithm), std::string(to_string(region)), candidate.offer.cost});
  }
  return named;
}

Selector::Selector(const SessionOptions& options, const target::Tuner& tuner)
    : tuner_(tuner),
      context_{.workers = Workers(options.threads), .is_strict = options.strict, .selector = this} {
  if (!options.forced_algorithm.empty()) forced_ = known_algorithm(options.forced_algorithm);
  for (const std::string& name : options.forbidden_algorithms) {
    if (!equal_ignoring_case(name, kWinogradFamily)) {
      forbidden_.push_back(known_algorithm(name));
      continue;
    }
    for (const KernelDef* kernel : all_kernels()) {
      if (kernel->algorithm.find(kWinogradFamily) != std::string_view::npos)
        forbidden_.push_back(kernel->algorithm);
    }
  }
  if (std::ranges::count(forbidden_, forced_) > 0)
    fail(ErrorCode::InvalidArgument, "the algorithm {} is both forced and forbidden", quote(forced_));
}

bool Selector::is_forbidden(const KernelDef& kernel) const {
  return std::ranges::count(forbidden_, kernel.algorithm) > 0;
}

std::vector<Candidate> Selector::candidates(const Node& node, Layout region) const {
  std::vector<Candidate> allowed;
  std::vector<Candidate> last_resort;  // "direct" runs what nothing else can, even if it is forbidden.
  const bool is_free = node.has_free_sizes();
  if (is_free && needs_choice(node) && tuner_.timings().has_any_size_of(node))
    fail(ErrorCode::Unsupported, "{} has been tuned for exact sizes", describe(node));
  for (const KernelDef* kernel : kernels_for(node, region)) {
    if (is_free && !kernel->takes_free_sizes) {
      if (!forced_.empty() && kernel->algorithm == forced_)
        fail(ErrorCode::Unsupported, "the algorithm {} needs exact sizes", quote(forced_));
      continue;
    }
    const bool competes = !kernel->algorithm.empty();
    if (!competes && !(allowed.empty() && last_resort.empty())) break;
    if (kernel->is_transform && node.exactness != ir::Exactness::None) continue;
    auto offer = kernel->offer(node, region, context_);
    if (!offer) continue;
    Candidate candidate{{kernel}, *std::move(offer)};
    if (!competes || kernel->algorithm == forced_) return {std::move(candidate)};
    if (!is_forbidden(*kernel)) {
      allowed.push_back(std::move(candidate));
    } else if (kernel->algorithm == kOneDnnConv.algorithm) {
      last_resort.push_back(std::move(candidate));
    }
  }
  return allowed.empty() ? last_resort : allowed;
}

std::optional<Candidate> Selector::select(const Node& node, Layout region) const {
  std::vector<Candidate> all = candidates(node, region);
  if (all.empty()) return std::nullopt;
  auto best = std::ranges::min_element(all, {}, [](const Candidate& each) { return each.offer.cost; });
  if (best->kernel->algorithm.empty()) return std::move(*best);

  const std::vector<target::Timing> timings = tuner_.timings().of(node);
  if (const auto* timing = timings.empty() ? nullptr : tuner_.fastest(timings, tunable(all, region))) {
    best = std::ranges::find(all, timing->algorithm,
                             [](const Candidate& each) { return each.kernel->algorithm; });
    best->block_scale = timing->block_scale;
    best->reason = "tuned";
    best->offer.cost = target::rounded_time(timing->microseconds);
  }

  // The region's layout must follow the options, however slow a forced algorithm is or however fast a
  // forbidden one.
  if (best->kernel->algorithm == forced_) {
    best->reason = "forced";
    if (forced_ != kOneDnnConv.algorithm) best->offer.cost /= kDeterrent;
  }
  if (is_forbidden(*best->kernel)) best->offer.cost *= kDeterrent;
  return std::move(*best);
}

std::optional<LayoutOffer> Selector::offer(const Node& node, Layout region) const {
  auto best = select(node, region);
  if (!best && region == Layout::Plain && needs_choice(node) && node.has_free_sizes())
    return offer_through(node, region, kDeterrent);  // lower() would refuse it.
  if (!best) return std::nullopt;
  best->offer.selection = static_cast<const Selection&>(*best);
  return std::move(best->offer);
}

KernelPtr Selector::lower(const Node& node) const {
  std::optional<Selection> selection;
  if (const auto* recorded = std::any_cast<Selection>(&node.selection)) {
    selection = *recorded;
  } else if (const auto best = select(node, region_of(node))) {
    selection = static_cast<const Selection&>(*best);
  } else if (!node.has_free_sizes() ||
             std::ranges::all_of(kernels_for(node, region_of(node)), &KernelDef::takes_free_sizes)) {
    return reference::lower(node);
  } else if (needs_choice(node)) {
    fail(ErrorCode::Unsupported, "its kernels need exact sizes");
  } else {
    KernelPtr kernel = make_rebuilt_kernel(node, *this);
    if (may_flush_subnormals(node)) kernel->set_flushes_subnormals();
    return kernel;
  }
  const auto [definition, block_scale, reason] = *selection;
  KernelContext context = context_;
  context.block_scale = block_scale;
  KernelPtr kernel = definition->make(node, context);
  if (!definition->algorithm.empty()) kernel->label(definition->algorithm, reason);
  if (may_flush_subnormals(node)) kernel->set_flushes_subnormals();
  return kernel;
}

}  // namespace graphopt::cpu
