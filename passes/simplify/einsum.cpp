#include "ops/matmul/einsum.h"

#include <algorithm>
#include <set>

#include "ops/data_movement/movement.h"
#include "ops/matmul/matmul.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

using ir::Ints;

/// A value with a label for each axis.
struct Labelled {
  Value* value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
  const ir::Dim& dim(char label) const { return value->dims()[axis(label)]; }
};

class Builder {
 public:
  explicit Builder(Match& match) : match_(match) {}

  Value* in_order(const Labelled& operand, const std::string& labels) {
    if (labels == operand.labels) return operand.value;
    ops::Transpose transpose;
    for (const char label : labels) transpose.perm.push_back(operand.axis(label));
    return match_.add(transpose, {operand.value});
  }

  /// The sizes of these axes as a list, or with `merged` their product.
  Value* sizes(const Labelled& operand, const std::string& labels, bool merged = false) {
    Ints axes;
    for (const char label : labels) axes.push_back(operand.axis(label));
    Value* list =
        add("Gather", {match_.add(ops::ShapeOf(), {operand.value}), match_.constant(make_list(axes))});
    return merged ? add("ReduceProd", {list}) : list;
  }

  Value* reshaped(Value* value, std::vector<Value*> sizes) {
    return match_.add(ops::Reshape(true), {value, add("Concat", std::move(sizes), {{"axis", int64_t{0}}})});
  }

  /// [batch..., rows, columns]
  Value* as_matrices(const Labelled& operand, const std::string& batch, const std::string& rows,
                     const std::string& columns) {
    Value* ordered = in_order(operand, batch + rows + columns);
    if (rows.size() == 1 && columns.size() == 1) return ordered;
    return reshaped(ordered,
                    {sizes(operand, batch), sizes(operand, rows, true), sizes(operand, columns, true)});
  }

  Value* leading_sizes(Value* value, size_t count) {
    ops::ShapeOf shape;
    shape.end = static_cast<int64_t>(count);
    return match_.add(shape, {value});
  }

 private:
  Value* add(std::string_view op, std::vector<Value*> inputs, const ir::Attributes& attributes = {}) {
    return match_.add(ops::named(op, attributes), std::move(inputs));
  }

  Match& match_;
};

Proposal einsum_as_matmul(Match& match) {
  const Node& node = match.root();
  const auto* einsum = node.op().as<ops::Einsum>();
  if (!node.output()->type().has_rank()) return no_match();
  if (node.inputs().size() != 2) return decline("it has not two operands");
  const ops::Einsum::Labels labels =
      einsum->labels({node.input(0)->type().rank(), node.input(1)->type().rank()});
  const Labelled a{node.input(0), labels.inputs[0]};
  const Labelled b{node.input(1), labels.inputs[1]};
  for (const std::string& own : labels.inputs) {
    if (std::set(own.begin(), own.end()).size() < own.size()) return decline("it takes a diagonal");
  }
  std::string batch;
  std::string rows;
  std::string columns;
  std::string summed;
  for (const char label : labels.result) (!b.has(label) ? rows : a.has(label) ? batch : columns) += label;
  for (const char label : a.labels) {
    if (!b.has(label) || batch.find(label) != std::string::npos) continue;
    if (a.dim(label) != b.dim(label)) return decline("a summed axis may be broadcast");
    summed += label;
  }
  if (a.labels.size() + b.labels.size() != 2 * (batch.size() + summed.size()) + rows.size() + columns.size())
    return decline("it sums over an axis of one operand alone");

  Builder build(match);
  Value* first = build.as_matrices(a, batch, rows, summed);
  Value* product = match.add(ops::MatMul(), {first, build.as_matrices(b, batch, summed, columns)});
  if (rows.size() != 1 || columns.size() != 1)
    product = build.reshaped(
        product, {build.leading_sizes(product, batch.size()), build.sizes(a, rows), build.sizes(b, columns)});
  return build.in_order({product, batch + rows + columns}, labels.result);
}

}  // namespace

void lower_einsum(PassRun& run) { apply_rules(run, {rule<ops::Einsum>("product", einsum_as_matmul)}); }

}  // namespace graphopt::passes
