#include "cpu/chooser.h"

#include <algorithm>
#include <set>

#include "cpu/layouts.h"
#include "support/fail.h"
#include "support/spelling.h"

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
  return !node.op().traits().view && !has_empty_data(node) &&
         (block_size(region) == 1 || region == native_blocked_layout());
}

}  // namespace

KernelChooser::KernelChooser(const SessionOptions& options) : workers_(options.threads) {
  if (!options.forced_algorithm.empty()) forced_ = known_algorithm(options.forced_algorithm);
  for (const std::string& name : options.forbidden_algorithms) {
    if (forbidden_.emplace_back(known_algorithm(name)) == forced_)
      fail(ErrorCode::InvalidArgument, "the algorithm {} is both forced and forbidden", quote(name));
  }
}

std::optional<KernelChooser::Choice> KernelChooser::choose(const Node& node, Layout region) const {
  std::optional<Choice> best;
  std::optional<Choice> last_resort;
  for (const Algorithm* algorithm : algorithms()) {
    auto offer = algorithm->offer(node, region, workers_);
    if (!offer) continue;
    const bool is_direct = algorithm->name == kDirectConvolution.name;
    if (algorithm->name == forced_) {
      // However slow it is, its cost must not drive the region to a layout in which it cannot run.
      if (!is_direct) offer->cost = 0;
      return Choice{algorithm, *std::move(offer)};
    }
    if (std::ranges::count(forbidden_, algorithm->name) > 0) {
      if (is_direct) last_resort = {algorithm, *std::move(offer)};
    } else if (!best || offer->cost < best->offer.cost) {
      best = {algorithm, *std::move(offer)};
    }
  }
  return best ? best : last_resort;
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
    KernelPtr kernel = choice->algorithm->lower(node, {workers_});
    kernel->label(choice->algorithm->name, choice->algorithm->name == forced_ ? "forced" : "estimated");
    return kernel;
  }
  for (const KernelFamily* family : families()) {
    if (family->offer(node, region)) return family->lower(node, workers_);
  }
  return nullptr;
}

}  // namespace graphopt::cpu
