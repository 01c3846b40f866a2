#include "compile/size_classes.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>

#include "ir/fused.h"
#include "tensor/elements.h"

namespace graphopt::compiler {
namespace {

constexpr int64_t kLeastFreeSize = 2;

struct SizeRange {
  int64_t least;
  int64_t typical;
};

/// An image's ranges begin at 2, 7, 28, 112, 448 and so on, which puts 224 in the middle of one. A signal has
/// one free axis, not two, and fewer algorithms to choose from, so its ranges begin at 2, 448, 28,672 and so
/// on.
SizeRange range_of(int64_t size, size_t spatial_axes) {
  constexpr int64_t kLastStart = int64_t{1} << 20;
  if (spatial_axes == 0) return {kLeastFreeSize, ir::Dim::kTypicalSize};
  const bool is_signal = spatial_axes == 1;
  const int64_t half_step = is_signal ? 8 : 2;
  SizeRange range{kLeastFreeSize, is_signal ? 112 : 4};
  for (int64_t start = is_signal ? 448 : 7; start <= size && start < kLastStart;
       start *= half_step * half_step)
    range = {start, half_step * start};
  return range;
}

/// The sizes that a model declares free, though its weights allow only one value.
std::set<std::string> sizes_of_weights(const ir::Graph& graph) {
  std::set<std::string> keys;
  for (const ir::Node& node : graph.nodes()) {
    const ir::Traits& traits = main_op(node.op()).traits();
    if (!traits.layout_sensitive && !(traits.gemm_like && node.input(1)->constant())) continue;
    const ir::Dims& dims = node.input(0)->dims();
    if (dims.size() < 2) continue;
    keys.insert((traits.layout_sensitive ? dims[1] : dims.back()).key());
  }
  return keys;
}

/// Whether inference follows its elements.
bool has_sizes(const Tensor& operand) {
  return (operand.type() == ElementType::Int64 || operand.type() == ElementType::Int32) &&
         operand.size() <= 2 * ir::kMaxRank;
}

/// A larger element is no size, but a way to say "to the end".
bool is_free_element(const ir::Value& input, size_t index, int64_t element) {
  const std::optional<ir::Dims>& declared = input.fact().contents;
  return element > -INT32_MAX && element < INT32_MAX && !(declared && (*declared)[index].is_static());
}

}  // namespace

/// Numbers the distinct free sizes of one set of inputs.
class SizeClasses::Symbols {
 public:
  explicit Symbols(size_t spatial_axes) : spatial_axes_(spatial_axes) {}

  bool is_empty() const { return sizes_.empty(); }

  void append_to(Shape& key, int64_t size, bool is_free) {
    if (!is_free || std::abs(size) < kLeastFreeSize) return void(key.insert(key.end(), {0, size}));
    const auto number = static_cast<int64_t>(number_of(std::abs(size))) + 1;
    key.insert(key.end(), {size < 0 ? -number : number, range_of(std::abs(size), spatial_axes_).least});
  }

  /// It takes the name that the model declares, if no other size has.
  ir::Dim dim_for(int64_t size, bool is_free, std::string name) {
    if (!is_free || std::abs(size) < kLeastFreeSize) return size;
    if (size < 0) return dim_for(-size, true, {}) * -1;
    const size_t number = number_of(size);
    if (number < dims_.size()) return dims_[number];
    if (name.empty()) name = text("s{}", number);
    while (std::ranges::count(dims_, name, &ir::Dim::name) > 0) name += '_';
    const auto [least, typical] = range_of(size, spatial_axes_);
    return dims_.emplace_back(ir::Dim::symbol(name, least, typical));
  }

 private:
  size_t number_of(int64_t size) {
    const size_t number = std::ranges::find(sizes_, size) - sizes_.begin();
    if (number == sizes_.size()) sizes_.push_back(size);
    return number;
  }

  size_t spatial_axes_;
  SmallVector<int64_t, 8> sizes_;
  std::vector<ir::Dim> dims_;
};

std::vector<ir::Fact> exact_facts(const ir::Graph& graph, const StaticInputs& inputs) {
  std::vector<ir::Fact> facts;
  for (const Shape* shape : inputs.shapes)
    facts.push_back({{graph.inputs()[facts.size()]->type().element(), ir::to_dims(*shape)}});
  for (size_t i = 0; i < inputs.values.size(); ++i) {
    if (inputs.values[i]) facts[i].constant = std::make_shared<const ir::Constant>(inputs.values[i].clone());
  }
  return facts;
}

SizeClasses::SizeClasses(const ir::Graph& graph) : graph_(graph) {
  for (const ir::Node& node : graph.nodes()) {
    if (!main_op(node.op()).traits().layout_sensitive) continue;
    spatial_axes_ = std::max<size_t>(spatial_axes_, node.input(0)->type().rank() == 3 ? 1 : 2);
  }
  const bool is_static = std::ranges::all_of(graph.inputs(), &ir::Type::is_static, &ir::Value::type);
  const std::set<std::string> fixed = is_static ? std::set<std::string>() : sizes_of_weights(graph);
  for (const ir::Value* input : graph.inputs()) {
    std::vector<bool>& axes = is_fixed_.emplace_back();
    for (const ir::Dim& dim : input->dims()) axes.push_back(dim.is_static() || fixed.contains(dim.key()));
  }
}

bool SizeClasses::is_free(size_t input, size_t axis) const {
  return axis >= is_fixed_[input].size() || !is_fixed_[input][axis];
}

std::optional<Shape> SizeClasses::key_of(const StaticInputs& inputs) const {
  Shape key;
  Symbols symbols(spatial_axes_);
  bool has_operands = false;
  for (size_t i = 0; i < inputs.shapes.size(); ++i) {
    const ir::Value& input = *graph_.inputs()[i];
    const Shape& shape = *inputs.shapes[i];
    const bool decides = !inputs.values.empty() && inputs.values[i];
    if (!input.type().is_static()) {
      key.push_back(std::ssize(shape));
      for (size_t axis = 0; axis < shape.size(); ++axis)
        symbols.append_to(key, shape[axis], !decides && is_free(i, axis));
    }
    if (!decides) continue;
    if (!has_sizes(inputs.values[i])) {
      has_operands = true;
      continue;
    }
    for (size_t j = 0; const int64_t element : read_elements<int64_t>(inputs.values[i]))
      symbols.append_to(key, element, is_free_element(input, j++, element));
  }
  return has_operands || !symbols.is_empty() ? std::optional(std::move(key)) : std::nullopt;
}

std::vector<ir::Fact> SizeClasses::facts_of(const StaticInputs& inputs) const {
  std::vector<ir::Fact> facts;
  Symbols symbols(spatial_axes_);
  for (size_t i = 0; i < inputs.shapes.size(); ++i) {
    const ir::Value& input = *graph_.inputs()[i];
    const bool decides = !inputs.values.empty() && inputs.values[i];
    ir::Dims dims;
    for (const int64_t size : *inputs.shapes[i]) {
      const size_t axis = dims.size();
      dims.push_back(symbols.dim_for(size, !decides && is_free(i, axis),
                                     axis < input.dims().size() ? input.dims()[axis].name() : ""));
    }
    ir::Fact& fact = facts.emplace_back(ir::Fact{{input.type().element(), std::move(dims)}});
    if (!decides || !has_sizes(inputs.values[i])) continue;
    ir::Dims& contents = fact.contents.emplace();
    for (const int64_t element : read_elements<int64_t>(inputs.values[i]))
      contents.push_back(symbols.dim_for(element, is_free_element(input, contents.size(), element), {}));
    if (fact.is_known()) fact.constant = std::make_shared<const ir::Constant>(inputs.values[i].clone());
  }
  return facts;
}

}  // namespace graphopt::compiler
