#include <algorithm>

#include "cpu/ops/recurrent/layer.h"
#include "cpu/select/layouts.h"

namespace graphopt::cpu {
namespace {

using ops::Recurrent;

constexpr std::array kRecurrentMatrices{Recurrent::Weights, Recurrent::Recurrence};

/// One for each direction. Nothing if an activation has no microkernel.
std::optional<std::vector<recurrent::Cell>> recurrent_cells(const Node& node) {
  std::vector<recurrent::Cell> cells;
  for (int64_t i = 0; i < dynamic_cast<const Recurrent&>(node.op()).directions(); ++i) {
    auto cell = recurrent::Cell::of(node, i);
    if (!cell) return std::nullopt;
    cells.push_back(*std::move(cell));
  }
  return cells;
}

class RecurrentKernel final : public target::Kernel {
 public:
  RecurrentKernel(const Node& node, Workers workers)
      : op_(std::dynamic_pointer_cast<const Recurrent>(node.shared_op())),
        cells_(*recurrent_cells(node)),
        threads_(workers.threads()) {
    info_.name = "vector:recurrent";
    for (size_t i = 0; i < kRecurrentMatrices.size(); ++i) {
      const ir::ConstantPtr& weights = node.input(kRecurrentMatrices[i])->constant();
      if (!weights) continue;
      prepacked_[i] = recurrent::panels_of(*op_, weights->type()).prepack(*weights, workers);
      info_.prepacked_inputs.push_back(kRecurrentMatrices[i]);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const bool is_declined = std::ranges::any_of(kRecurrentMatrices, [&](size_t input) {
      return operands.input(input).is_empty() || is_too_long_a_sum(operands.input(input).dims()[2]);
    });
    if (is_declined || operands.output().is_empty()) return std::nullopt;
    return recurrent::Layer::phases(std::make_unique<recurrent::Layer>(
        *op_, operands, cells_, std::array{prepacked_[0].get(), prepacked_[1].get()}, threads_));
  }

 private:
  std::shared_ptr<const Recurrent> op_;
  std::vector<recurrent::Cell> cells_;
  std::array<std::shared_ptr<const std::byte>, kRecurrentMatrices.size()> prepacked_;
  int threads_;
};

std::optional<LayoutOffer> offer_recurrent(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  if (dynamic_cast<const Recurrent*>(&node.op()) == nullptr || region != Layout::Plain ||
      node.output()->type().element() != ElementType::Float32)
    return std::nullopt;
  const bool is_too_deep = std::ranges::any_of(
      kRecurrentMatrices, [&](size_t input) { return is_too_long_a_sum(node.input(input)->dims()[2]); });
  return !is_too_deep && recurrent_cells(node) ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kRecurrent{
    .offer = offer_recurrent, .make = construct<RecurrentKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
