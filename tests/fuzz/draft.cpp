#include "fuzz/draft.h"

#include <algorithm>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/registry.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"
#include "tools/common/comparison.h"
#include "tools/verify/probes.h"

namespace graphopt::fuzz {
namespace {

constexpr double kLargestTame = 1e4;
constexpr size_t kMostDisturbed = 20'000;

bool is_wild(const Tensor& tensor) {
  return std::ranges::any_of(read_elements<double>(tensor),
                             [](double x) { return !(std::abs(x) <= kLargestTame); });
}

/// Whether every kernel must give the same bits.
bool is_exact(const ir::Op& op) {
  constexpr auto kExact = std::to_array<std::string_view>(
      {"Abs", "Cast", "Clip", "Dropout", "Equal", "Greater", "IsInf", "IsNaN", "Less", "Max", "MaxPool",
       "Min", "Neg", "Pad", "Relu", "Shape", "Where"});
  return op.traits().moves_data || std::ranges::count(kExact, op.name()) > 0;
}

bool tames(const ir::Op& op) {
  return op.name() == "Softmax" || op.name() == "MaxPool" || op.name() == "Where" ||
         op.name().starts_with("Is");
}

}  // namespace

Draft::Draft(uint64_t seed) : Dice(seed), is_coarse_(chance(12)), free_one_in_(one_of({2, 4, 1000, 1000})) {}

Ints Draft::permutation(size_t rank) {
  Ints order = ops::first_integers(static_cast<int64_t>(rank));
  for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

Shape Draft::any_shape(size_t rank) {
  Shape shape(rank);
  for (int64_t& size : shape) size = chance(50) ? 0 : between(1, 4);
  if (rank > 0 && chance(4)) shape.back() = between(5, 19);
  return shape;
}

void Draft::use_reals() {
  type_ = is_coarse_ && chance(3) ? ElementType::Float16
          : chance(10)            ? ElementType::Float64
                                  : ElementType::Float32;
}

void Draft::use_numbers() {
  use_reals();
  if (chance(5))
    type_ = one_of({ElementType::Int32, ElementType::Int64, ElementType::Int8, ElementType::UInt8});
}

ElementType Draft::any_type() {
  using enum ElementType;
  return is_coarse_ && chance(4)
             ? Float16
             : one_of({Float32, Float32, Float64, Int64, Int32, Int16, Int8, UInt8, Bool});
}

Tensor Draft::random_tensor(const Shape& shape, double low, double high) {
  if (!is_floating(type_)) return test::random_tensor(type_, shape, random());
  std::vector<double> values(element_count(shape));
  for (double& value : values)
    value = low + (high - low) * static_cast<double>(random()()) / test::Random::max();
  return make_tensor(type_, shape, values);
}

ir::Dim Draft::dim_for(int64_t size) {
  const auto [entry, is_new] = is_free_.try_emplace(size, false);
  if (is_new) entry->second = chance(free_one_in_);
  if (!entry->second || is_faithful_) return size;
  // Real files leave sizes unnamed, and give one name to different ones.
  return chance(15) ? ir::Dim::unknown() : ir::Dim::symbol(chance(15) ? "any" : text("n{}", size));
}

Value* Draft::remember(Value* value, const Tensor& elements) {
  const bool wild = is_wild(elements);
  results_[value] = {elements, {elements, elements, elements}, wild};
  if (!wild && !value->constant() && elements.size() <= kMostDisturbed) pool_.push_back(value);
  return value;
}

Value* Draft::pick(absl::FunctionRef<bool(const Value*)> fits) {
  Values fitting;
  std::ranges::copy_if(pool_, std::back_inserter(fitting), fits);
  if (fitting.empty()) return nullptr;
  return chance(2) ? fitting.back() : fitting[between(0, std::ssize(fitting) - 1)];
}

Value* Draft::tensor(size_t least_rank, size_t most_rank) {
  Value* found = chance(4) ? nullptr : pick([&](const Value* value) {
    return value->type().element() == type_ && shape(value).size() >= least_rank &&
           shape(value).size() <= most_rank;
  });
  if (found != nullptr) return found;
  return random_input(any_shape(between(static_cast<int64_t>(least_rank), static_cast<int64_t>(most_rank))));
}

Value* Draft::tensor_of(const Shape& wanted) {
  Value* found =
      pick([&](const Value* value) { return value->type().element() == type_ && shape(value) == wanted; });
  return found != nullptr && mutates(2) ? found : random_input(wanted);
}

Value* Draft::random_input(const Shape& shape) {
  const Tensor noise = random_tensor(shape, -2, 2);
  if (!is_floating(type_) || !chance(5)) return input(noise);
  return input(tools::probed(noise, one_of({tools::Probe::Mask, tools::Probe::Zeros}), random()()));
}

Value* Draft::input(const Tensor& elements) {
  ir::Dims dims;
  for (const int64_t size : elements.shape()) dims.push_back(dim_for(size));
  const std::string name = text("x{}", inputs_.size());
  inputs_.emplace_back(name, elements);
  return remember(graph_.add_input(name, {elements.type(), std::move(dims)}), elements);
}

Value* Draft::constant(const Tensor& elements) { return remember(graph_.add_constant(elements), elements); }

Value* Draft::weights(const Shape& shape, double low, double high) {
  const Tensor elements = random_tensor(shape, low, high);
  return mutates(20) ? input(elements) : constant(elements);
}

Value* Draft::number(double wanted) {
  if (mutates(30)) wanted = one_of({0.0, 1.0, -1.0, 0.5, 2.0, 3.0, wanted * 1.1, -wanted});
  Shape shape(mutates(12) ? between(1, 4) : 0, 1);
  if (!shape.empty() && chance(3)) shape[between(0, std::ssize(shape) - 1)] = between(2, 4);
  const Tensor elements = make_tensor(type_, shape, std::vector<double>(element_count(shape), wanted));
  return mutates(40) ? input(elements) : constant(elements);
}

Value* Draft::list(const Ints& values) { return constant(make_list(values)); }

int64_t Draft::axis(int64_t wanted, const Value* value) {
  if (rank(value) == 0) throw Rejected();
  const int64_t axis = mutates(12) ? between(0, rank(value) - 1) : (wanted + rank(value)) % rank(value);
  return chance(2) ? axis : axis - rank(value);
}

Shape Draft::narrowed(Shape shape) {
  if (chance(3)) return shape;
  shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
  for (int64_t& size : shape) size = size == 1 && mutates(8) ? 3 : chance(3) ? 1 : size;
  if (mutates(12)) shape.insert(shape.begin(), between(1, 3), 1);
  return shape;
}

Value* Draft::sizes(const std::vector<Size>& all) {
  const bool reads_shapes = chance(2);
  Ints numbers;
  Values parts;
  for (const auto& [source, axis] : all) {
    numbers.push_back(source != nullptr ? shape(source).at(axis) : axis);
    if (!reads_shapes) continue;
    if (source == nullptr) {
      parts.push_back(list({axis}));
    } else if (chance(2)) {
      parts.push_back((*this)("Shape", {source}, {{"start", axis}, {"end", axis + 1}}));
    } else {
      Value* size = (*this)("Gather", {(*this)("Shape", {source}), constant(make_list({axis}).reshaped({}))});
      parts.push_back((*this)("Unsqueeze", {size, list({0})}));
    }
  }
  return parts.empty() ? list(numbers) : (*this)("Concat", parts, {{"axis", 0}});
}

Tensor Draft::disturbed(const Tensor& tensor, uint32_t seed, double sign) const {
  if (!is_floating(tensor.type()) || tensor.size() > kMostDisturbed) return tensor;
  // Far more than one rounding, so that what passes has a wide margin.
  const double noise = sign * (is_coarse_ ? 2e-3 : 1e-5);
  const double floor = is_coarse_ ? 0.3 : 0.05;
  std::minstd_rand dice(seed);
  std::vector<double> values = read_elements<double>(tensor);
  for (double& value : values) {
    const double share = 0.5 + static_cast<double>(dice()) / std::minstd_rand::max();
    if (std::abs(value) <= kLargestTame)
      value += (dice() % 2 == 0 ? noise : -noise) * share * (std::abs(value) + floor);
  }
  return make_tensor(tensor.type(), tensor.shape(), values);
}

std::vector<Draft::Result> Draft::compute(const ir::Op& op, const Values& inputs, size_t outputs) {
  std::vector<Tensor> operands(inputs.size());
  bool reads_wild = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    operands[i] = results_.at(inputs[i]).exact;
    reads_wild |= results_.at(inputs[i]).is_wild && op.signature().input(i).is_data;
  }
  std::vector<Result> results;
  for (const Tensor& exact : ir::evaluate(op, operands, outputs)) {
    const bool wild = is_wild(exact);
    if ((wild && !reads_wild) || (exact.size() > kMostDisturbed && !is_faithful_)) throw Rejected();
    results.push_back({exact, {exact, exact, exact}, wild || (reads_wild && !tames(op))});
  }
  if (is_faithful_) return results;

  // The second disturbance is the opposite of the first.
  const uint32_t first_seed = random()();
  for (size_t shadow = 0; shadow < results[0].noisy.size(); ++shadow) {
    uint32_t seed = shadow < 2 ? first_seed : random()();
    const auto disturb = [&](const Tensor& tensor) {
      return is_exact(op) ? tensor : disturbed(tensor, seed = seed * 747796405U + 1, shadow == 1 ? -1 : 1);
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr) continue;
      const Tensor& operand = results_.at(inputs[i]).noisy[shadow];
      operands[i] = op.signature().input(i).is_data && !inputs[i]->constant() ? disturb(operand) : operand;
    }
    const std::vector<Tensor> noisy = ir::evaluate(op, operands, outputs);
    for (size_t i = 0; i < outputs; ++i) {
      results[i].noisy[shadow] = disturb(noisy[i]);
      if (!tools::compare(noisy[i], results[i].exact, is_coarse_ ? 1e-2 : 1e-3).difference.empty())
        throw Rejected();
    }
  }
  return results;
}

Values Draft::add(std::string_view name, Values inputs, const Attributes& attributes, size_t outputs) {
  const ir::OpPtr op = ops::named(name, attributes);
  if (op->traits().commutative && chance(2)) std::swap(inputs[0], inputs[1]);
  if (Value*& victim = inputs[between(0, std::ssize(inputs) - 1)]; victim != nullptr && mutates(60)) {
    Value* other = pick([&](const Value* value) { return value->type() == victim->type(); });
    if (other != nullptr && is_floating(other->type().element())) victim = other;
  }
  try {
    std::vector<Result> results = compute(*op, inputs, outputs);
    const std::string label = text("v{}", results_.size());
    const ir::Node& node = graph_.add_node({op, std::move(inputs), outputs, {{label, std::string(name)}}});
    for (size_t i = 0; i < outputs; ++i) {
      Value* value = node.output(i);
      value->name = text("v{}", results_.size());
      const Result& result = results_[value] = std::move(results[i]);
      if (result.is_wild) continue;
      if (!is_faithful_) pool_.push_back(value);
      if (mutates(40)) graph_.add_output(value->name, value);
    }
    return {node.outputs().begin(), node.outputs().end()};
  } catch (const Error&) {
    throw Rejected();
  }
}

std::pair<ir::Graph, NamedTensors> Draft::finish() && {
  for (const ir::Node& node : graph_.nodes()) {
    for (Value* value : node.outputs()) {
      if (value->is_dead() && !results_.at(value).is_wild && !mutates(20))
        graph_.add_output(value->name, value);
    }
  }
  if (graph_.outputs().empty()) graph_.add_output("y", tensor());
  graph_.release_dead_constants();
  return {std::move(graph_), std::move(inputs_)};
}

}  // namespace graphopt::fuzz
