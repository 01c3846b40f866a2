#include "cpu/select/selector.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/spelling.h"
#include "cpu/select/layouts.h"
#include "ir/fused.h"
#include "ops/common/gemm_like.h"
#include "target/choices.h"

namespace graphopt::cpu {
namespace {

std::string_view known_algorithm(std::string_view name) {
  std::set<std::string_view> known;
  for (const Algorithm* algorithm : algorithms()) {
    if (equal_ignoring_case(algorithm->name, name)) return algorithm->name;
    known.insert(algorithm->name);
  }
  fail(ErrorCode::InvalidArgument, "unknown algorithm {}; there are {}", quote(name), join(known, ", "));
}

bool has_empty_data(const Node& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const bool is_data = node.input(i) != nullptr && node.op().signature().input(i).is_data;
    if (is_data && node.input(i)->type().byte_size() == 0) return true;
  }
  return std::ranges::any_of(node.outputs(),
                             [](const ir::Value* output) { return output->type().byte_size() == 0; });
}

bool may_have_offers(const Node& node, Layout region) {
  const bool has_whole_bytes = bit_width(node.output()->type().element()) >= 8;
  return !node.op().traits().view && !has_empty_data(node) && has_whole_bytes &&
         (block_size(region) == 1 || region == native_blocked_layout());
}

/// The fastest that was timed within the error bound.
std::optional<KernelChooser::Choice> fastest(std::span<const KernelChooser::Choice> by_estimate,
                                             Layout region, std::span<const Timing> timings) {
  std::optional<KernelChooser::Choice> best;
  double to_beat = INFINITY;
  for (const Timing& timing : timings) {
    const auto found = std::ranges::find(by_estimate, timing.algorithm,
                                         [](const auto& choice) { return choice.algorithm->name; });
    if (found == by_estimate.end() || timing.layout != to_string(region) || timing.is_dropped()) continue;
    const bool is_default = found == by_estimate.begin() && timing.block_scale == 1;
    if (const double time = target::handicapped(timing.microseconds, is_default); time < to_beat) {
      to_beat = time;
      best = {found->algorithm, found->offer, timing.block_scale, "tuned"};
      best->offer.cost = target::rounded_time(timing.microseconds);
    }
  }
  return best;
}

}  // namespace

KernelChooser::KernelChooser(const SessionOptions& options, const TimingStore* timings)
    : timings_(timings), workers_(options.threads), is_strict_(options.strict) {
  if (!options.forced_algorithm.empty()) forced_ = known_algorithm(options.forced_algorithm);
  for (const std::string& name : options.forbidden_algorithms) {
    if (forbidden_.emplace_back(known_algorithm(name)) == forced_)
      fail(ErrorCode::InvalidArgument, "the algorithm {} is both forced and forbidden", quote(name));
  }
}

std::vector<KernelChooser::Choice> KernelChooser::candidates(const Node& node, Layout region) const {
  if (!main_op(node.op()).traits().gemm_like || !may_have_offers(node, region)) return {};
  std::vector<Choice> allowed;
  std::vector<Choice> last_resort;
  for (const Algorithm* algorithm : algorithms()) {
    if (algorithm->is_transform && node.exactness != ir::Exactness::None) continue;
    auto offer = algorithm->offer(node, region, workers_);
    if (!offer) continue;
    if (algorithm->name == forced_) return {{algorithm, *std::move(offer)}};
    if (std::ranges::count(forbidden_, algorithm->name) == 0) {
      allowed.push_back({algorithm, *std::move(offer)});
    } else if (algorithm->name == kDirectConvolution.name) {
      last_resort.push_back({algorithm, *std::move(offer)});
    }
  }
  return allowed.empty() ? last_resort : allowed;
}

std::optional<KernelChooser::Choice> KernelChooser::choose(const Node& node, Layout region) const {
  std::vector<Choice> all = candidates(node, region);
  if (all.empty()) return std::nullopt;
  std::ranges::stable_sort(all, {}, [](const Choice& choice) { return choice.offer.cost; });
  const std::vector<Timing> timings = timings_ != nullptr ? timings_->of(node) : std::vector<Timing>();
  Choice best = fastest(all, region, timings).value_or(all.front());
  // However slow a forced one is, or however fast a forbidden one, the region's layout must follow the
  // options.
  constexpr double kDeterrent = 1e6;
  if (best.algorithm->name == forced_) {
    best.reason = "forced";
    if (forced_ != kDirectConvolution.name) best.offer.cost /= kDeterrent;
  }
  if (std::ranges::count(forbidden_, best.algorithm->name) > 0) best.offer.cost *= kDeterrent;
  return best;
}

std::optional<LayoutOffer> KernelChooser::offer(const Node& node, Layout region) const {
  if (!may_have_offers(node, region)) return std::nullopt;
  if (auto choice = choose(node, region)) return std::move(choice->offer);
  for (const KernelFamily* family : families()) {
    if (auto offer = family->offer(node, region)) return offer;
  }
  return std::nullopt;
}

KernelPtr KernelChooser::lower(const Node& node, Layout region) const {
  if (!may_have_offers(node, region)) return nullptr;
  if (const auto choice = choose(node, region)) {
    KernelPtr kernel = choice->algorithm->lower(node, {workers_, choice->block_scale, is_strict_});
    kernel->label(choice->algorithm->name, choice->reason);
    return kernel;
  }
  for (const KernelFamily* family : families()) {
    if (family->offer(node, region)) return family->lower(node, workers_);
  }
  return nullptr;
}

}  // namespace graphopt::cpu
