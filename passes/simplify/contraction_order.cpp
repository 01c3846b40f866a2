#include "passes/simplify/contraction_order.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace graphopt::passes {
namespace {

class ContractionSearch {
 public:
  using Operands = std::vector<LabelSet>;

  struct Order {
    std::vector<Contraction> steps;
    double cost = 0;
  };

  ContractionSearch(const LabelSet& result, const LabelSizes& sizes) : result_(result) {
    for (size_t label = 0; label < kLabelCount; ++label) {
      if (sizes.at(label) > 1) sizes_.emplace_back(label, sizes.at(label));
    }
  }

  static void apply(const Contraction& step, Operands& operands) {
    operands[step.first] = step.kept;
    operands.erase(operands.begin() + static_cast<ptrdiff_t>(step.second));
  }

  /// The step that frees the most memory. It looks at the first few operands only.
  Contraction greedy_step(const Operands& operands) const {
    constexpr size_t kWindow = 16;
    return std::ranges::min(steps_among(operands, kWindow), {}, [&](const Contraction& step) {
      return elements(step.kept) - elements(operands[step.first]) - elements(operands[step.second]);
    });
  }

  /// Among equals, the one nearest to going from left to right.
  Order cheapest(const Operands& operands) const {
    constexpr double kMultiplyAddsPerResult = 16;  // They take as long as storing and reading it.
    std::optional<Order> best;
    for (const Contraction& step : steps_among(operands, operands.size())) {
      const double cost = elements(operands[step.first] | operands[step.second]) +
                          kMultiplyAddsPerResult * elements(step.kept);
      if (best && cost >= best->cost) continue;
      Operands rest = operands;
      apply(step, rest);
      Order order = cheapest(rest);
      order.steps.insert(order.steps.begin(), step);
      order.cost += cost;
      if (!best || order.cost < best->cost) best = std::move(order);
    }
    return best.value_or(Order());
  }

 private:
  double elements(const LabelSet& labels) const {
    double count = 1;
    for (const auto& [label, size] : sizes_) count *= labels[label] ? size : 1;
    return count;
  }

  std::vector<Contraction> steps_among(const Operands& operands, size_t most) const {
    // The labels that occur at least once, twice and three times.
    LabelSet once = result_;
    LabelSet twice;
    LabelSet thrice;
    for (const LabelSet& labels : operands) {
      thrice |= twice & labels;
      twice |= once & labels;
      once |= labels;
    }
    std::vector<Contraction> steps;
    for (size_t second = 1; second < std::min(most, operands.size()); ++second) {
      for (size_t first = 0; first < second; ++first) {
        const LabelSet& a = operands[first];
        const LabelSet& b = operands[second];
        steps.push_back({first, second, (a & b & thrice) | ((a ^ b) & twice)});
      }
    }
    return steps;
  }

  LabelSet result_;
  std::vector<std::pair<size_t, double>> sizes_;
};

}  // namespace

std::vector<Contraction> order_contractions(std::vector<LabelSet> operands, const LabelSet& result,
                                            const LabelSizes& sizes) {
  constexpr size_t kMostSearched = 6;  // They have 2,700 orders.
  const ContractionSearch search(result, sizes);
  std::vector<Contraction> steps;
  while (operands.size() > kMostSearched)
    ContractionSearch::apply(steps.emplace_back(search.greedy_step(operands)), operands);
  for (const Contraction& step : search.cheapest(operands).steps) steps.push_back(step);
  return steps;
}

}  // namespace graphopt::passes
