#include "ops/ml/forest.h"

#include "base/rounding.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

// A walk down a tree is a chain of loads and of branches that cannot be predicted. So several walks go in
// step, without branches: through one tree for many rows, or through many trees for one.

namespace graphopt::cpu {
namespace {

using ops::Forest;

std::vector<Tensor> tables_of(const Node& node) {
  std::vector<Tensor> tables(1);
  for (const ir::Value* input : node.inputs().subspan(1))
    tables.push_back(input->constant()->pinned_tensor());
  return tables;
}

template <class Real>
class ForestKernel final : public target::Kernel {
 public:
  ForestKernel(const Node& node, Workers workers)
      : op_(*node.op().as<Forest>()),
        tables_(tables_of(node)),
        trees_(op_, ops::Inputs(tables_)),
        threads_(workers.threads()) {
    info_.name = "loop:forest";
    for (size_t i = 1; i < tables_.size(); ++i) info_.prepacked_inputs.push_back(i);
    for (const Forest::Split& split : trees_.splits()) {
      has_sets_ |= split.members > 0;
      steps_.push_back(
          {split.members > 0 ? NAN : trees_.threshold(steps_.size()),
           split.nan_child == 0 ? 1U : 0U,
           static_cast<uint32_t>(split.feature),
           {static_cast<uint32_t>(split.children[1]), static_cast<uint32_t>(split.children[0])}});
    }
    for (size_t i = 0; i < trees_.leaves(); ++i) {
      const auto self = static_cast<uint32_t>(steps_.size());
      steps_.push_back({0, 0, 0, {self, self}});
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kWalksPerMicrosecond = 100;
    const size_t rows = operands.input(0).dims()[0].value();
    const size_t width = operands.input(0).dims()[1].value();
    const double time = product_of(rows, trees_.roots().size()) / kWalksPerMicrosecond;
    const size_t tasks = std::max(target::tasks_for(rows, time, threads_), divide_up(rows, kRowsInABlock));
    return Phase{
        .tasks = tasks, .microseconds = time, .run = [=, this](const KernelCall& call, const Task& task) {
          const Share share(rows, tasks, task.index);
          score({call.input<Real>(0) + share.begin * width, share.size() * width}, width,
                {call.output<Real>() + share.begin * op_.targets, share.size() * op_.targets});
        }};
  }

 private:
  static constexpr size_t kWalks = 8;
  static constexpr size_t kRowsInABlock = 256;

  /// A leaf leads to itself.
  struct Step {
    Real threshold;
    uint32_t nan_holds : 1;
    uint32_t feature : 31;
    std::array<uint32_t, 2> next;  ///< By whether the feature is at most the threshold.
  };

  using Walks = std::array<uint32_t, kWalks>;

  /// Walk i reads the row at `rows + i * row_step`. Only a general walk knows of NaN and of sets.
  template <bool kIsGeneral>
  Walks descend(Walks at, const Real* rows, size_t row_step) const {
    const Step* steps = steps_.data();
    for (const size_t splits = trees_.splits().size(); std::ranges::min(at) < splits;) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kWalks; ++i) {
        const Step& step = steps[at[i]];
        const Real x = rows[i * row_step + step.feature];
        uint32_t holds = x <= step.threshold ? 1 : 0;
        if (kIsGeneral) holds |= (std::isnan(x) ? 1U : 0U) & step.nan_holds;
        // A set has NaN for its threshold.
        at[i] = kIsGeneral && std::isnan(step.threshold) ? trees_.child_for(x, at[i]) : step.next[holds];
      }
    }
    return at;
  }

  template <bool kIsGeneral>
  void add_leaves(const Real* rows, size_t width, std::span<Real> scores) const {
    const size_t targets = op_.targets;
    const size_t count = scores.size() / targets;
    const size_t together = count / kWalks * kWalks;
    const size_t splits = trees_.splits().size();
    const std::span<const int32_t> roots = trees_.roots();
    Walks start;
    for (size_t tree = 0; tree < roots.size() && together > 0; ++tree) {
      start.fill(roots[tree]);
      for (size_t row = 0; row < together; row += kWalks) {
        const Walks ends = descend<kIsGeneral>(start, rows + row * width, width);
        for (size_t i = 0; i < kWalks; ++i) trees_.add_leaf(ends[i] - splits, &scores[(row + i) * targets]);
      }
    }
    for (size_t row = together; row < count; ++row) {
      for (size_t first = 0; first < roots.size(); first += kWalks) {
        const size_t walks = std::min(kWalks, roots.size() - first);
        for (size_t i = 0; i < kWalks; ++i) start[i] = roots[first + std::min(i, walks - 1)];
        const Walks ends = descend<kIsGeneral>(start, rows + row * width, 0);
        for (size_t i = 0; i < walks; ++i) trees_.add_leaf(ends[i] - splits, &scores[row * targets]);
      }
    }
  }

  void score(std::span<const Real> rows, size_t width, std::span<Real> scores) const {
    trees_.begin(scores);
    if (has_sets_ || std::ranges::count_if(rows, [](Real x) { return std::isnan(x); }) > 0) {
      add_leaves<true>(rows.data(), width, scores);
    } else {
      add_leaves<false>(rows.data(), width, scores);
    }
    trees_.end(scores);
  }

  Forest op_;
  std::vector<Tensor> tables_;
  ops::Trees<Real> trees_;
  std::vector<Step> steps_;
  bool has_sets_ = false;
  int threads_;
};

std::optional<LayoutOffer> offer_forest(const Node& node, Layout region, const KernelContext& /*context*/) {
  const bool fits = node.op().is<Forest>() && std::ranges::all_of(node.inputs().subspan(1), ir::is_fixed);
  return fits && region == Layout::Plain ? std::optional(offer_through(node, region)) : std::nullopt;
}

KernelPtr make_forest(const Node& node, const KernelContext& context) {
  const bool is_double = node.input(0)->type().element() == ElementType::Float64;
  return (is_double ? construct<ForestKernel<double>> : construct<ForestKernel<float>>)(node, context);
}

}  // namespace

const KernelDef kForest{.offer = offer_forest, .make = make_forest, .takes_free_sizes = true};

}  // namespace graphopt::cpu
