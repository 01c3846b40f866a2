#include <algorithm>

#include "ir/new_results.h"
#include "ir/run_value.h"
#include "ops/common/axes.h"
#include "ops/control_flow/bodies.h"
#include "ops/registry.h"
#include "ops/sequence/sequence.h"
#include "platform/memory.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

using ir::BodyRunner;
using ir::Graph;
using ir::RunValue;
using ir::RunValues;
using ir::Type;
using AnyInputs = std::span<const RunValue>;

constexpr ir::Operand kCarriedValue{.types = ir::TypeClass::Value, .is_optional = true};

bool is_true(const RunValue& condition) { return read_scalar<int64_t>(condition.tensor()) != 0; }

Tensor iteration_number(int64_t number) {
  Tensor tensor = Tensor::uninitialized(ElementType::Int64, {});
  *tensor.data<int64_t>() = number;
  return tensor;
}

const Type& type_of(const ir::Fact* input) {
  if (input == nullptr) fail(ErrorCode::InvalidModel, "an input is missing");
  return input->type;
}

template <class Self, size_t kBodies>
struct Control : Definition<Self, ir::ControlOp>, ir::GivesNewResults {
  static Signature describe() {
    return {.inputs = Self::operands(),
            .variadic = true,
            .max_outputs = SIZE_MAX,
            .traits = {.is_impure = true, .states_types = true}};
  }

  ir::OpPtr with_bodies(ir::Bodies bodies) const override {
    Self op = this->self();
    op.bodies_ = std::move(bodies);
    return ir::share(std::move(op));
  }

  const Graph& body(size_t index = 0) const {
    if (this->bodies_.size() != kBodies) fail(ErrorCode::InvalidModel, "it needs {} graphs", kBodies);
    return *this->bodies_[index];
  }
};

/// Inputs: the condition and the captures. The first body is the one for true.
struct If : Control<If, 2> {
  static constexpr std::string_view kName = "If";
  static std::vector<ir::Operand> operands() { return {kCondition, kCarriedValue}; }

  std::vector<Graph> fit_bodies(ir::Facts inputs) const override {
    std::vector<Graph> fitted;
    for (const size_t branch : {0, 1})
      fitted.push_back(fit_body(body(branch), {.captures = inputs.subspan(1)}));
    return fitted;
  }

  void infer(Inference& inference) const override {
    const std::vector<Graph> branches = fit_bodies(inference.inputs());
    const auto chosen = branches[0].outputs();
    const auto otherwise = branches[1].outputs();
    if (chosen.size() != otherwise.size() || chosen.size() < inference.output_count())
      inference.reject("its branches have {} and {} outputs", chosen.size(), otherwise.size());
    const OuterSizes outer(inference.inputs());
    for (size_t i = 0; i < inference.output_count(); ++i) {
      const Type type = common_type(chosen[i].value->type(), otherwise[i].value->type());
      inference.set_type(outer.seen_from_outside(type), i);
    }
  }

  bool is_new(size_t output, size_t /*input_count*/, BodyResults is_new_in) const override {
    return is_new_in(0, output) && is_new_in(1, output);
  }

  const Graph* certain_body(ir::Facts inputs) const override {
    const Tensor condition = inputs[0]->known_tensor();
    return condition.size() == 1 ? &body(is_true(condition) ? 0 : 1) : nullptr;
  }

  RunValues run(AnyInputs inputs, BodyRunner& bodies) const override {
    const std::span<RunValue> results = bodies.run(is_true(inputs[0]) ? 0 : 1, inputs.subspan(1));
    return {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())};
  }
};

std::vector<ir::Fact> facts_of(const Graph& body, AnyInputs arguments) {
  std::vector<ir::Fact> facts;
  for (const RunValue& argument : arguments) {
    const Type& stored = body.inputs()[facts.size()]->type();
    facts.push_back(stored.is_tensor() && argument.is_tensor() ? ir::Fact::of(argument.tensor())
                                                               : ir::Fact{stored});
  }
  return facts;
}

/// Collects what each iteration gives besides the carried values.
class Trail {
 public:
  explicit Trail(size_t count) : tensors_(count) {}

  void add(AnyInputs results) {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      check_memory_limit(bytes_ += 2 * sizeof(Tensor) + results[i].tensor().byte_size());
      tensors_[i].push_back(results[i].tensor());
    }
  }

  Tensor take(size_t index, int64_t axis = 0, bool is_reversed = false) {
    if (is_reversed) std::ranges::reverse(tensors_[index]);
    return stacked(std::exchange(tensors_[index], {}), axis);
  }

  /// The result after no iteration, each of which would have given a `row`.
  static Tensor none(const Type& row, int64_t axis = 0) {
    Shape shape;
    for (const Dim& dim : row.dims()) shape.push_back(dim.is_static() ? dim.value() : 0);
    shape.insert(
        shape.begin() + (row.has_rank() ? static_cast<int64_t>(resolve_axis(axis, shape.size() + 1)) : 0), 0);
    return {row.element(), shape};
  }

  /// It claims only what none() gives, which is no more than the body states as it is stored.
  static Type type(const Type& stored, const Dim& length, int64_t axis = 0) {
    if (!stored.is_tensor()) fail(ErrorCode::InvalidModel, "only tensors can be collected, not {}", stored);
    if (!stored.has_rank()) return stored;
    Dims dims = OuterSizes().seen_from_outside(stored).dims();
    dims.insert(dims.begin() + static_cast<int64_t>(resolve_axis(axis, dims.size() + 1)), length);
    return {stored.element(), std::move(dims)};
  }

 private:
  std::vector<std::vector<Tensor>> tensors_;
  size_t bytes_ = 0;
};

/// Inputs: the most iterations, the first condition, the carried values and the captures. The body takes the
/// iteration's number before those; it gives the condition, the carried values and what is collected.
struct Loop : Control<Loop, 1> {
  static constexpr std::string_view kName = "Loop";
  int64_t captures = 0;

  Fields fields() { return {{"captures", captures}}; }
  static std::vector<ir::Operand> operands() {
    return {kIndices.optional(), kCondition.optional(), kCarriedValue};
  }

  size_t carried(size_t inputs) const {
    if (captures < 0 || inputs < 2 + static_cast<size_t>(captures))
      fail(ErrorCode::InvalidModel, "it has too few inputs");
    return inputs - 2 - captures;
  }

  bool is_new(size_t output, size_t input_count, BodyResults /*is_new_in*/) const override {
    return output >= carried(input_count);
  }

  std::vector<Graph> fit_bodies(ir::Facts inputs) const override {
    const size_t count = carried(inputs.size());
    BodyInputs given{
        {{ElementType::Int64, Dims{}}, {ElementType::Bool, Dims{}}}, inputs.last(captures), 2, count, 1};
    for (const ir::Fact* input : inputs.subspan(2, count)) given.types.push_back(type_of(input));
    std::vector<Graph> fitted;
    fitted.push_back(fit_body(body(), std::move(given)));
    return fitted;
  }

  void infer(Inference& inference) const override {
    const Graph fitted = std::move(fit_bodies(inference.inputs())[0]);
    if (fitted.outputs().size() <= inference.output_count()) inference.reject("its body has too few outputs");
    const OuterSizes outer(inference.inputs());
    for (size_t i = 0; i < inference.output_count(); ++i) {
      const Type& last = fitted.outputs()[i + 1].value->type();
      if (i >= carried(inference.inputs().size())) {
        inference.set_type(Trail::type(body().outputs()[i + 1].value->type(), Dim::unknown()), i);
      } else {
        const Type either = common_type(fitted.inputs()[i + 2]->type(), last);
        inference.set_type(
            last.is_tensor() && either.is_tensor() ? outer.seen_from_outside(either) : last.without_rank(),
            i);
      }
    }
  }

  RunValues run(AnyInputs inputs, BodyRunner& bodies) const override {
    const size_t count = carried(inputs.size());
    const int64_t most = inputs[0].has_value() ? read_scalar<int64_t>(inputs[0].tensor()) : INT64_MAX;
    const size_t collected = body().outputs().size() - 1 - count;
    Trail trail(collected);
    RunValues arguments(inputs.begin(), inputs.end());
    bool goes_on = !inputs[1].has_value() || is_true(inputs[1]);
    const bool is_skipped = most < 1 || !goes_on;
    arguments[0] = iteration_number(0);
    arguments[1] = make_scalar(ElementType::Bool, 1);
    for (int64_t i = 0; i < most && goes_on; ++i) {
      arguments[0] = iteration_number(i);
      const std::span<RunValue> results = bodies.run(0, arguments);
      goes_on = is_true(results[0]);
      std::ranges::move(results.subspan(1, count), arguments.begin() + 2);
      trail.add(results.subspan(1 + count));
    }
    RunValues results(arguments.begin() + 2, arguments.end() - captures);
    const auto types =
        is_skipped && collected > 0 ? output_types(body(), facts_of(body(), arguments)) : std::vector<Type>();
    for (size_t i = 0; i < collected; ++i)
      results.emplace_back(is_skipped ? Trail::none(types[1 + count + i]) : trail.take(i));
    return results;
  }
};

/// Inputs: the carried values, the tensors that it walks along, and the captures.
struct Scan : Control<Scan, 1> {
  static constexpr std::string_view kName = "Scan";
  int64_t walked = 0;
  int64_t captures = 0;
  Ints input_axes;
  Ints input_directions;
  Ints output_axes;
  Ints output_directions;

  Fields fields() {
    return {{"num_scan_inputs", walked},       {"captures", captures},
            {"scan_input_axes", input_axes},   {"scan_input_directions", input_directions},
            {"scan_output_axes", output_axes}, {"scan_output_directions", output_directions}};
  }
  static std::vector<ir::Operand> operands() { return {kCarriedValue}; }

  static int64_t at(const Ints& list, size_t index) { return index < list.size() ? list[index] : 0; }

  size_t carried(size_t inputs) const {
    if (walked < 1 || captures < 0 || walked > static_cast<int64_t>(inputs) - captures)
      fail(ErrorCode::InvalidModel, "it cannot walk along {} of its inputs", walked);
    return inputs - walked - captures;
  }

  bool is_new(size_t output, size_t input_count, BodyResults /*is_new_in*/) const override {
    return output >= carried(input_count);
  }

  /// What the body sees of the `index`th tensor that is walked along.
  Type slice_type(const Type& whole, size_t index) const {
    if (!whole.has_rank()) return whole;
    Dims dims = whole.dims();
    dims.erase(dims.begin() + static_cast<int64_t>(resolve_axis(at(input_axes, index), dims.size())));
    return {whole.element(), std::move(dims)};
  }

  std::vector<Graph> fit_bodies(ir::Facts inputs) const override {
    BodyInputs given{.captures = inputs.last(inputs.size() - carried(inputs.size()) - walked),
                     .carried = carried(inputs.size())};
    for (size_t i = 0; i < given.carried + walked; ++i) {
      const Type& type = type_of(inputs[i]);
      given.types.push_back(i < given.carried ? type : slice_type(type, i - given.carried));
    }
    std::vector<Graph> fitted;
    fitted.push_back(fit_body(body(), std::move(given)));
    return fitted;
  }

  void infer(Inference& inference) const override {
    const Graph fitted = std::move(fit_bodies(inference.inputs())[0]);
    if (fitted.outputs().size() < inference.output_count()) inference.reject("its body has too few outputs");
    const size_t count = carried(inference.inputs().size());
    const Type& first = inference.type(count);
    const Dim length =
        first.has_rank() ? first.dims()[resolve_axis(at(input_axes, 0), first.rank())] : Dim::unknown();
    const OuterSizes outer(inference.inputs());
    for (size_t i = 0; i < inference.output_count(); ++i) {
      inference.set_type(
          i < count ? outer.seen_from_outside(
                          common_type(fitted.inputs()[i]->type(), fitted.outputs()[i].value->type()))
                    : Trail::type(body().outputs()[i].value->type(), length, at(output_axes, i - count)),
          i);
    }
  }

  /// The results of no iteration.
  RunValues skip(AnyInputs inputs) const {
    const size_t count = carried(inputs.size());
    std::vector<ir::Fact> facts = facts_of(body(), inputs);
    for (int64_t i = 0; i < walked; ++i) facts[count + i] = {slice_type(facts[count + i].type, i)};
    const std::vector<Type> types = output_types(body(), facts);
    RunValues results(inputs.begin(), inputs.begin() + count);
    for (size_t i = count; i < types.size(); ++i)
      results.emplace_back(Trail::none(types[i], at(output_axes, i - count)));
    return results;
  }

  RunValues run(AnyInputs inputs, BodyRunner& bodies) const override {
    const size_t count = carried(inputs.size());
    std::vector<size_t> axes;
    Ints lengths;
    for (const RunValue& input : inputs.subspan(count, walked)) {
      const Shape& shape = input.tensor().shape();
      axes.push_back(resolve_axis(at(input_axes, axes.size()), shape.size()));
      lengths.push_back(shape[axes.back()]);
    }
    if (std::ranges::count(lengths, lengths[0]) != walked)
      fail(ErrorCode::InvalidInput, "it walks along the lengths {}, which differ", lengths);
    if (lengths[0] == 0) return skip(inputs);

    Trail trail(body().outputs().size() - count);
    RunValues arguments(inputs.begin(), inputs.end());
    for (int64_t step = 0; step < lengths[0]; ++step) {
      for (size_t i = 0; i < axes.size(); ++i) {
        const int64_t position = at(input_directions, i) != 0 ? lengths[0] - 1 - step : step;
        arguments[count + i] = slice_at(inputs[count + i].tensor(), axes[i], position);
      }
      const std::span<RunValue> results = bodies.run(0, arguments);
      std::ranges::move(results.first(count), arguments.begin());
      trail.add(results.subspan(count));
    }
    arguments.resize(count);
    for (size_t i = 0; count + i < body().outputs().size(); ++i)
      arguments.emplace_back(trail.take(i, at(output_axes, i), at(output_directions, i) != 0));
    return arguments;
  }
};

}  // namespace

void add_control_flow_ops(Registry& registry) { registry.add<If, Loop, Scan>(); }

}  // namespace graphopt::ops
