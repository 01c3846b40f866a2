#include "passes/exactness/exactness.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <unordered_set>

#include "ir/dynamic_op.h"
#include "ops/common/axes.h"
#include "ops/elementwise/math.h"
#include "ops/normalization/normalization.h"
#include "ops/quantization/quantization.h"
#include "passes/exactness/exact_values.h"

namespace graphopt::passes {
namespace {

using ir::Exactness;
using ir::Node;
using ir::Value;

/// Whether it can have a rounding error, which integers and constants cannot.
bool is_rounded(const Value* value) {
  return value != nullptr && !value->constant() && is_floating(value->type().element());
}

/// Whether it turns floats into integers or bools, as a comparison, a cast and ArgMax do.
bool makes_integers(const Node& node) {
  if (node.op().traits().reads_shape_only || node.op().traits().tolerates_rounding) return false;
  // Nothing falls exactly between two steps of a calibrated scale.
  if (node.op().is<ops::QuantizeLinear>())
    return !node.input(1)->constant() || has_round_numbers(node.input(1));
  return std::ranges::any_of(node.outputs(), [](const Value* output) {
    return !output->is_dead() && !is_floating(output->type().element());
  });
}

bool is_polynomial(const Node& power) {
  const Value& exponent = *power.input(1);
  if (!exponent.constant() || product(exponent.dims()) != 1) return false;
  const auto number = read_scalar<double>(exponent.constant()->tensor());
  return number >= 1 && number == std::round(number);
}

/// True of instance and group norms. The noise of Winograd or FFT stays within an image, and is small beside
/// that image's standard deviation.
bool normalizes_whole_images(const Node& norm) {
  const Value* image = norm.input(0);
  const ir::Dims& dims = image->dims();
  if (dims.empty()) return false;
  const size_t axis = ops::resolve_axis(norm.op().as<ops::LayerNormalization>()->axis, dims.size());
  const ir::Dim normalized = product(dims.begin() + axis, dims.end());
  for (; image != nullptr; image = image->producer()->input(0)) {
    const ir::Dims& own = image->dims();
    if (own.size() >= 4 && normalized.exact_divide(product(own.begin() + 2, own.end()))) return true;
    if (image->producer() == nullptr || !image->producer()->op().traits().view) break;
  }
  return false;
}

bool is_decided_by(const Node& node, size_t input) {
  if (node.op().is<ops::Pow>() && is_polynomial(node)) return false;
  if (node.op().is<ops::LayerNormalization>() && normalizes_whole_images(node)) return false;
  const ir::Operand& operand = node.op().signature().input(input);
  return operand.is_decisive || operand.decides_shape || makes_integers(node);
}

/// Walks from the outputs to the inputs, and gathers the values that go on to decide something.
class Analysis {
 public:
  Analysis(const ir::Graph& graph, bool outputs_must_be_exact) : graph_(graph) {
    for (const ir::Output& output : graph.outputs()) {
      if (outputs_must_be_exact) deciding_.insert(output.value);
    }
  }

  /// Each node must be visited after its readers.
  Exactness visit(const Node& node) {
    const bool is_control = !ir::bodies_of(node.op()).empty();
    Exactness exactness = Exactness::None;
    if (is_control && std::ranges::any_of(ir::bodies_of(node.op()), has_deciding_input)) {
      exactness = Exactness::Full;  // A result may come back as that input.
    } else if (std::ranges::any_of(node.outputs(), [&](const Value* output) { return decides(output); })) {
      if (!exact_values_) exact_values_.emplace(graph_);
      exactness = exact_values_->in(node);
    }
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (is_rounded(node.input(i)) &&
          (exactness != Exactness::None || (!is_control && is_decided_by(node, i))))
        deciding_.insert(node.input(i));
    }
    return exactness;
  }

 private:
  bool decides(const Value* value) const { return deciding_.contains(value); }

  static bool has_deciding_input(const std::shared_ptr<const ir::Graph>& body) {
    Analysis inner(*body, false);
    for (const Node& node : std::views::reverse(body->nodes())) inner.visit(node);
    return std::ranges::any_of(body->inputs(), [&](const Value* input) { return inner.decides(input); });
  }

  const ir::Graph& graph_;
  std::unordered_set<const Value*, ir::NearbyHash> deciding_;
  std::optional<ExactValues>
      exact_values_;  // Most graphs decide nothing, and need not have their weights read.
};

}  // namespace

void mark_exactness(ir::Graph& graph, bool outputs_must_be_exact) {
  Analysis analysis(graph, outputs_must_be_exact);
  for (Node* node = graph.last(); node != nullptr; node = graph.before(*node))
    node->exactness = analysis.visit(*node);
}

}  // namespace graphopt::passes
