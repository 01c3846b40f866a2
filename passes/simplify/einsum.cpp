#include "ops/matmul/einsum.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise/cast.h"
#include "ops/matmul/matmul.h"
#include "ops/registry.h"
#include "passes/rewrite.h"
#include "passes/simplify/labelled.h"
#include "passes/simplify/simplify.h"
#include "tensor/elements.h"

// Each operand of an Einsum first loses its diagonals and the axes that it alone sums over. The operands are
// then contracted two at a time, by MatMul, or by Mul where nothing is summed.

namespace graphopt::passes {
namespace {

/// One way to contract two operands as [batch..., rows, depth] times [batch..., depth, columns]. A batch axis
/// that only one of them has is broadcast.
struct MatMulForm {
  const Labelled* a;
  const Labelled* b;
  std::string batch;
  std::string rows;
  std::string depth;
  std::string columns;

  /// The form whose result has its axes in this order.
  static MatMulForm giving(std::string order, const Labelled& a, const Labelled& b,
                           const std::string& depth) {
    const auto take_last = [&](const Labelled& other) {
      const size_t first = order.find_last_of(other.labels) + 1;
      std::string taken = order.substr(first);
      order.erase(first);
      return taken;
    };
    std::string columns = take_last(a);
    std::string rows = take_last(b);
    return {&a, &b, std::move(order), std::move(rows), depth, std::move(columns)};
  }

  std::string result() const { return batch + rows + columns; }
};

class EinsumLowering {
 public:
  EinsumLowering(Match& match, ops::Einsum::Labels labels)
      : match_(match), build_(match), labels_(std::move(labels)) {
    sizes_.fill(1);
  }

  Value* lower(const Values& inputs) {
    std::vector<Labelled> operands = prepared(inputs);
    std::vector<LabelSet> sets(operands.size());
    std::ranges::transform(operands, sets.begin(), set_of, &Labelled::labels);
    for (const auto& [first, second, kept] : order_contractions(sets, set_of(labels_.result), sizes_)) {
      operands[first] = contracted(operands[first], operands[second], kept, operands.size() == 2);
      operands.erase(operands.begin() + static_cast<ptrdiff_t>(second));
    }
    Value* result = build_.grouped(operands[0], each_alone(labels_.result));
    if (is_empty_sum_ == nullptr) return result;
    return match_.add(ops::named("Where"), {is_empty_sum_, match_.scalar_like(result, 0), result});
  }

 private:
  static std::vector<std::string> each_alone(std::string_view labels) {
    std::vector<std::string> groups;
    for (const char label : labels) groups.emplace_back(1, label);
    return groups;
  }

  std::vector<Labelled> prepared(const Values& inputs) {
    LabelSet longer;
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (size_t axis = 0; const char label : labels_.inputs[i]) {
        const ir::Dim& dim = inputs[i]->dims()[axis++];
        if (dim != 1) longer.set(label);
        sizes_.at(label) = std::max(sizes_.at(label), static_cast<double>(dim.typical()));
      }
    }
    // An axis of size 1 that is broadcast or summed might as well be absent.
    const LabelSet idle = longer | ~set_of(labels_.result);
    std::vector<Labelled> operands;
    LabelSet seen = set_of(labels_.result);
    LabelSet shared;
    for (size_t i = 0; i < inputs.size(); ++i) {
      operands.push_back(build_.diagonal(build_.squeezed({inputs[i], labels_.inputs[i]}, idle)));
      shared |= seen & set_of(operands.back().labels);
      seen |= set_of(operands.back().labels);
    }
    if (is_floating(inputs[0]->type().element())) watch_for_empty_sums(operands);
    for (Labelled& operand : operands) operand = build_.summed(operand, shared);
    return operands;
  }

  /// A free size may be 0. A sum over it is then 0, but would keep the NaN of an operand that comes later.
  void watch_for_empty_sums(const std::vector<Labelled>& operands) {
    LabelSet in_all = ~LabelSet();
    for (const Labelled& operand : operands) in_all &= set_of(operand.labels);
    for (const Labelled& operand : operands) {
      for (const char label : labels_among(operand.labels, ~in_all & ~set_of(labels_.result))) {
        if (operand.dim(label).at_least(1)) continue;
        Value* size = match_.add(ops::named("Squeeze"), {build_.size(operand, {&label, 1})});
        Value* is_zero = match_.add(ops::named("Equal"), {size, match_.scalar_like(size, 0)});
        is_empty_sum_ =
            is_empty_sum_ != nullptr ? match_.add(ops::named("Or"), {is_empty_sum_, is_zero}) : is_zero;
      }
    }
  }

  Labelled contracted(Labelled a, Labelled b, const LabelSet& kept, bool is_last) {
    const std::string depth = labels_among(a.labels, ~kept);
    const std::string all = labels_among(a.labels + labels_among(b.labels, ~set_of(a.labels)), kept);
    if (depth.empty()) {
      const std::string order = is_last ? labels_.result : larger_first(a, b);
      return {match_.add(ops::named("Mul"), {aligned(a, order, {}), aligned(b, order, {})}), order};
    }
    // MatMul does not broadcast along its depth, and a free size may turn out as 1.
    for (const char label : depth) {
      if (a.dim(label) == b.dim(label)) continue;
      if (!a.dim(label).is_static()) a = build_.expanded(a, a.axis(label), build_.size(b, {&label, 1}));
      if (!b.dim(label).is_static()) b = build_.expanded(b, b.axis(label), build_.size(a, {&label, 1}));
    }
    return multiplied(best_form(a, b, depth, is_last ? labels_.result : all, is_last));
  }

  /// The labels of both, with the larger operand's in their own order.
  std::string larger_first(const Labelled& a, const Labelled& b) const {
    const bool is_a = elements(a.labels) >= elements(b.labels);
    const std::string& first = is_a ? a.labels : b.labels;
    return first + labels_among(is_a ? b.labels : a.labels, ~set_of(first));
  }

  /// The operand with an axis for each of `batch` from the first that it has, and then one for each group.
  Value* aligned(const Labelled& operand, std::string batch, std::initializer_list<std::string> groups) {
    batch.erase(0, batch.find_first_of(operand.labels));
    std::vector<std::string> axes = each_alone(batch);
    axes.insert(axes.end(), groups);
    return build_.grouped(operand, axes);
  }

  Labelled multiplied(const MatMulForm& form) {
    const auto& [a, b, batch, rows, depth, columns] = form;
    Value* product =
        match_.add(ops::MatMul(), {aligned(*a, batch, {rows, depth}), aligned(*b, batch, {depth, columns})});
    if (rows.size() == 1 && columns.size() == 1) return {product, form.result()};
    Values sizes;
    const auto append = [&](const Labelled& source, const std::string& labels) {
      for (const char label : labels) sizes.push_back(build_.size(source, {&label, 1}));
    };
    append({product, batch}, batch);
    append(*a, rows);
    append(*b, columns);
    return {build_.reshaped(product, std::move(sizes)), form.result()};
  }

  /// Tries either operand as A, and three orders of the result: `wanted` with the shared axes moved first,
  /// that of the operands, and `wanted` itself.
  MatMulForm best_form(const Labelled& first, const Labelled& second, const std::string& depth,
                       const std::string& wanted, bool is_last) const {
    // The first form is the one that later passes expect of attention.
    constexpr double kClearGain = 0.75;
    const LabelSet kept = set_of(wanted);
    std::vector<MatMulForm> forms;
    for (const auto& [a, b] : {std::pair(&first, &second), std::pair(&second, &first)}) {
      const LabelSet in_a = set_of(a->labels);
      const LabelSet in_b = set_of(b->labels);
      const std::string batch = labels_among(wanted, in_a & in_b);
      for (const std::string& order :
           {batch + labels_among(wanted, ~in_b) + labels_among(wanted, ~in_a),
            batch + labels_among(a->labels, kept & ~in_b) + labels_among(b->labels, kept & ~in_a), wanted})
        forms.push_back(MatMulForm::giving(order, *a, *b, depth));
    }
    const auto cost = [&](const MatMulForm& form) {
      return cost_of(form) + (is_last && form.result() != wanted ? 2 * elements(wanted) : 0);
    };
    const MatMulForm& best = *std::ranges::min_element(forms, {}, cost);
    return cost(best) < kClearGain * cost(forms.front()) ? best : forms.front();
  }

  /// In elements that are read or written.
  double cost_of(const MatMulForm& form) const {
    constexpr double kLanes = 8;
    constexpr double kMultiplyAddsPerElement = 32;
    const auto& [a, b, batch, rows, depth, columns] = form;
    const auto transposing = [&](const Labelled& operand, const std::string& one, const std::string& other) {
      // A constant is transposed once, and MatMul reads a transposed matrix in place.
      const std::string own = labels_among(form.batch, set_of(operand.labels));
      const bool is_free = operand.value->constant() || operand.labels == own + one + other ||
                           (one.size() == 1 && other.size() == 1 && operand.labels == own + other + one);
      return is_free ? 0 : 2 * elements(operand.labels);
    };
    const bool is_prepacked = b->value->constant() && batch.find_first_of(b->labels) == std::string::npos;
    const double width = columns.empty() ? 1 : std::ceil(elements(columns) / kLanes) * kLanes;
    return elements(batch + rows + depth) * (1 + width / kMultiplyAddsPerElement) +
           (is_prepacked ? 0 : elements(batch + depth + columns)) + transposing(*a, rows, depth) +
           transposing(*b, depth, columns);
  }

  double elements(std::string_view labels) const {
    double count = 1;
    for (const char label : labels) count *= sizes_.at(label);
    return count;
  }

  Match& match_;
  LabelledBuilder build_;
  ops::Einsum::Labels labels_;
  LabelSizes sizes_{};
  Value* is_empty_sum_ = nullptr;
};

Proposal einsum_as_matmuls(Match& match) {
  const Node& node = match.root();
  if (!node.output()->type().has_rank()) return decline("the rank of an operand is unknown");
  Values inputs = ir::to_values(node.inputs());
  // A sum over nothing is 0, but as a factor it would keep another operand's NaN.
  if (std::ranges::any_of(inputs, &ir::Type::is_empty, &Value::type)) return decline("an operand is empty");
  std::vector<size_t> ranks;
  for (const Value* input : inputs) ranks.push_back(input->type().rank());
  const ops::Einsum::Labels labels = node.op().as<ops::Einsum>()->labels(ranks);
  if (set_of(join(labels.inputs, "")).count() + 2 > ir::kMaxRank) return decline("it has too many labels");

  // A narrow float would round each partial result, and a narrow integer wraps around as int32 does.
  const ElementType type = node.output()->type().element();
  const bool is_narrow = bit_width(type) < 32;
  const ops::Cast widen(is_floating(type) ? ElementType::Float32 : ElementType::Int32);
  for (Value*& input : inputs) input = is_narrow ? match.add(widen, {input}) : input;
  Value* result = EinsumLowering(match, labels).lower(inputs);
  return is_narrow ? match.add(ops::Cast(type), {result}) : result;
}

}  // namespace

void lower_einsum(PassRun& run) { apply_rules(run, {rule<ops::Einsum>("product", einsum_as_matmuls)}); }

}  // namespace graphopt::passes
