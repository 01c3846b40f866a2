#include "cpu/chooser.h"

#include <algorithm>
#include <array>

#include "cpu/layouts.h"
#include "support/fail.h"
#include "support/spelling.h"

namespace graphopt::cpu {
namespace {

struct Algorithm {
  std::string_view name;
  const KernelFamily* family;
};

constexpr auto kAlgorithms = std::to_array<Algorithm>({
    {"direct", &kDirectConvolution},
    {"winograd_2x2", &kWinograd2x2},
    {"winograd_4x4", &kWinograd4x4},
});

const KernelFamily* algorithm_named(std::string_view name) {
  for (const Algorithm& algorithm : kAlgorithms) {
    if (equal_ignoring_case(algorithm.name, name)) return algorithm.family;
  }
  fail(ErrorCode::InvalidArgument, "unknown algorithm {}; there are {}", quote(name),
       join(kAlgorithms, ", ", [](const Algorithm& algorithm) { return algorithm.name; }));
}

bool has_empty_data(const Node& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const bool is_data = node.input(i) != nullptr && node.op().signature().input(i).is_data;
    if (is_data && node.input(i)->type().byte_size() == 0) return true;
  }
  return std::ranges::any_of(node.outputs(),
                             [](const ir::Value* output) { return output->type().byte_size() == 0; });
}

}  // namespace

KernelChooser::KernelChooser(const SessionOptions& options)
    : allowed_{&kMatrixProduct, &kElementwise, &kPooling, &kSum, &kSoftmax, &kConcat, &kRearrangement} {
  for (const Algorithm& algorithm : kAlgorithms) allowed_.push_back(algorithm.family);
  if (!options.forced_algorithm.empty()) forced_ = algorithm_named(options.forced_algorithm);
  for (const std::string& name : options.forbidden_algorithms) {
    if (algorithm_named(name) == forced_)
      fail(ErrorCode::InvalidArgument, "the algorithm {} is both forced and forbidden", quote(name));
    std::erase(allowed_, algorithm_named(name));
  }
}

KernelChooser::Choice KernelChooser::choose(const Node& node, Layout region) const {
  if (node.op().traits().view || has_empty_data(node)) return {};
  if (block_size(region) > 1 && region != native_blocked_layout()) return {};

  if (auto offer = forced_ != nullptr ? forced_->offer(node, region) : std::nullopt) {
    // However slow it is, its cost must not drive the region to a layout in which it cannot run.
    if (forced_ != &kDirectConvolution) offer->cost = 0;
    return {forced_, std::move(offer)};
  }
  Choice best;
  for (const KernelFamily* family : allowed_) {
    auto offer = family->offer(node, region);
    if (offer && (!best.offer || offer->cost < best.offer->cost)) best = {family, std::move(offer)};
  }
  if (best.offer) return best;
  auto fallback = kDirectConvolution.offer(node, region);
  return {fallback ? &kDirectConvolution : nullptr, std::move(fallback)};
}

}  // namespace graphopt::cpu
