#include "ops/sequence/sequence.h"

#include <algorithm>
#include <numeric>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/registry.h"
#include "platform/memory.h"
#include "tensor/elements.h"

// Sequences and optionals.

namespace graphopt::ops {
namespace {

using ir::AnyValues;
using ir::BodyRunner;
using AnyInputs = std::span<const AnyValue>;
using Sequence = std::vector<Tensor>;

constexpr ir::Operand kSequence{.is_data = true, .types = ir::TypeClass::Sequence};
constexpr ir::Operand kAnyValue{.is_data = true, .types = ir::TypeClass::Value};

bool has(AnyInputs inputs, size_t index) { return index < inputs.size() && inputs[index].has_value(); }

int64_t position_in(const Sequence& sequence, const AnyValue& position) {
  return resolve_index(read_scalar<int64_t>(position.tensor()), std::ssize(sequence));
}

Tensor joined(const Sequence& tensors, int64_t axis) {
  if (tensors.empty()) fail(ErrorCode::InvalidInput, "the sequence is empty");
  Concat concat;
  concat.axis = axis;
  return ir::evaluate(concat, tensors, 1)[0];
}

/// An op whose result is of the kind `kResult`, with the element type that result_type() gives.
template <class Self, ValueKind kResult>
struct Giving : Definition<Self, ir::ValueOp> {
  static Signature describe() { return {.inputs = Self::operands(), .traits = kStatesTypes}; }
  void infer(Inference& inference) const override { inference.set_kind(kResult); }
  AnyValues run(AnyInputs inputs, BodyRunner& /*bodies*/) const override {
    return {this->self().apply(inputs)};
  }
};

struct SequenceEmpty : Giving<SequenceEmpty, ValueKind::Sequence> {
  static constexpr std::string_view kName = "SequenceEmpty";
  ElementType dtype = ElementType::Float32;

  Fields fields() { return {{"dtype", dtype}}; }
  static std::vector<ir::Operand> operands() { return {}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return dtype; }
  static Sequence apply(AnyInputs /*inputs*/) { return {}; }
};

struct SequenceInsert : Giving<SequenceInsert, ValueKind::Sequence> {
  static constexpr std::string_view kName = "SequenceInsert";
  static std::vector<ir::Operand> operands() { return {kSequence, kData, kIndices.optional()}; }

  static Sequence apply(AnyInputs inputs) {
    Sequence sequence = inputs[0].sequence();
    const bool appends = !has(inputs, 2) || read_scalar<int64_t>(inputs[2].tensor()) == std::ssize(sequence);
    sequence.insert(appends ? sequence.end() : sequence.begin() + position_in(sequence, inputs[2]),
                    inputs[1].tensor());
    check_memory_limit(std::accumulate(
        sequence.begin(), sequence.end(), size_t{0},
        [](size_t sum, const Tensor& tensor) { return sum + sizeof(Tensor) + tensor.byte_size(); }));
    return sequence;
  }
};

struct SequenceErase : Giving<SequenceErase, ValueKind::Sequence> {
  static constexpr std::string_view kName = "SequenceErase";
  static std::vector<ir::Operand> operands() { return {kSequence, kIndices.optional()}; }

  static Sequence apply(AnyInputs inputs) {
    Sequence sequence = inputs[0].sequence();
    sequence.erase(sequence.begin() + position_in(sequence, has(inputs, 1) ? inputs[1] : make_list({-1})));
    return sequence;
  }
};

struct SequenceAt : Giving<SequenceAt, ValueKind::Tensor> {
  static constexpr std::string_view kName = "SequenceAt";
  static std::vector<ir::Operand> operands() { return {kSequence, kIndices}; }
  static Tensor apply(AnyInputs inputs) {
    return inputs[0].sequence()[position_in(inputs[0].sequence(), inputs[1])];
  }
};

struct SequenceLength : Giving<SequenceLength, ValueKind::Tensor> {
  static constexpr std::string_view kName = "SequenceLength";
  static std::vector<ir::Operand> operands() { return {kSequence}; }
  void infer(Inference& inference) const override { inference.set_type({ElementType::Int64, Dims{}}); }
  static Tensor apply(AnyInputs inputs) { return make_list({std::ssize(inputs[0].sequence())}).reshaped({}); }
};

struct ConcatFromSequence : Giving<ConcatFromSequence, ValueKind::Tensor> {
  static constexpr std::string_view kName = "ConcatFromSequence";
  int64_t axis = 0;
  bool new_axis = false;

  Fields fields() { return {{"axis", axis}, {"new_axis", new_axis}}; }
  static std::vector<ir::Operand> operands() { return {kSequence}; }
  Tensor apply(AnyInputs inputs) const {
    return new_axis ? stacked(inputs[0].sequence(), axis) : joined(inputs[0].sequence(), axis);
  }
};

struct SplitToSequence : Giving<SplitToSequence, ValueKind::Sequence> {
  static constexpr std::string_view kName = "SplitToSequence";
  int64_t axis = 0;
  bool keep_dims = true;

  Fields fields() { return {{"axis", axis}, {"keepdims", keep_dims}}; }
  static std::vector<ir::Operand> operands() { return {kData, kIndices.optional()}; }

  Sequence apply(AnyInputs inputs) const {
    const Tensor& x = inputs[0].tensor();
    const size_t cut = resolve_axis(axis, x.shape().size());
    Sequence parts;
    int64_t first = 0;
    for (const int64_t size :
         sequence_parts(x.shape()[cut], has(inputs, 1) ? inputs[1].tensor() : Tensor())) {
      Ints positions(size);
      std::iota(positions.begin(), positions.end(), first);
      parts.push_back(keep_dims || has(inputs, 1) ? picked(x, cut, positions) : slice_at(x, cut, first));
      first += size;
    }
    return parts;
  }
};

/// Without an input it is empty, and the attributes give its type.
struct Optional : Definition<Optional, ir::ValueOp> {
  static constexpr std::string_view kName = "Optional";
  ElementType dtype = ElementType::Undefined;
  bool of_sequence = false;

  Fields fields() { return {{"dtype", dtype}, {"of_sequence", of_sequence}}; }
  static Signature describe() { return {.inputs = {kAnyValue.optional()}, .traits = kStatesTypes}; }
  ElementType result_type(size_t /*output*/, ElementType data) const override {
    return data != ElementType::Undefined ? data : dtype;
  }

  void infer(Inference& inference) const override {
    const bool holds_sequence = inference.has(0) ? inference.type(0).holds_sequence() : of_sequence;
    inference.set_kind(holds_sequence ? ValueKind::OptionalSequence : ValueKind::OptionalTensor);
  }

  AnyValues run(AnyInputs inputs, BodyRunner& /*bodies*/) const override {
    return {has(inputs, 0) ? inputs[0] : AnyValue()};
  }
};

struct OptionalHasElement : Giving<OptionalHasElement, ValueKind::Tensor> {
  static constexpr std::string_view kName = "OptionalHasElement";
  static std::vector<ir::Operand> operands() { return {kAnyValue.optional()}; }
  void infer(Inference& inference) const override { inference.set_type({ElementType::Bool, Dims{}}); }
  static Tensor apply(AnyInputs inputs) { return make_scalar(ElementType::Bool, has(inputs, 0) ? 1 : 0); }
};

struct OptionalGetElement : Giving<OptionalGetElement, ValueKind::Tensor> {
  static constexpr std::string_view kName = "OptionalGetElement";
  static std::vector<ir::Operand> operands() { return {kAnyValue}; }

  void infer(Inference& inference) const override {
    inference.set_kind(inference.type(0).holds_sequence() ? ValueKind::Sequence : ValueKind::Tensor);
  }

  static AnyValue apply(AnyInputs inputs) {
    if (!has(inputs, 0)) fail(ErrorCode::InvalidInput, "the optional is empty");
    return inputs[0];
  }
};

}  // namespace

void SequenceConstruct::infer(Inference& inference) const { inference.set_kind(ValueKind::Sequence); }

AnyValues SequenceConstruct::run(AnyInputs inputs, BodyRunner& /*bodies*/) const {
  Sequence sequence;
  for (const AnyValue& input : inputs) sequence.push_back(input.tensor());
  return {AnyValue(std::move(sequence))};
}

Tensor stacked(Sequence tensors, int64_t axis) {
  for (Tensor& tensor : tensors) {
    Shape shape = tensor.shape();
    shape.insert(shape.begin() + static_cast<int64_t>(resolve_axis(axis, shape.size() + 1)), 1);
    tensor = tensor.reshaped(std::move(shape));
  }
  return joined(tensors, axis);
}

Tensor slice_at(const Tensor& tensor, size_t axis, int64_t position) {
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + static_cast<int64_t>(axis));
  return picked(tensor, axis, {position}).reshaped(std::move(shape));
}

Ints sequence_parts(int64_t length, const Tensor& split) {
  Ints sizes = split ? read_elements<int64_t>(split) : Ints{1};
  if (split.shape().empty() && sizes[0] > 0) {
    const int64_t part = sizes[0];
    check_memory_limit(length / part * sizeof(Tensor));
    sizes.assign(length / part, part);
    if (length % part != 0) sizes.push_back(length % part);
  }
  Dim total;
  for (const int64_t size : sizes) total = total + size;
  if (total != length || std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }))
    fail(ErrorCode::InvalidModel, "parts of {} do not make up the size {}", sizes, length);
  return sizes;
}

void add_sequence_ops(Registry& registry) {
  registry.add<SequenceEmpty, SequenceConstruct, SequenceInsert, SequenceErase, SequenceAt, SequenceLength,
               ConcatFromSequence, SplitToSequence, Optional, OptionalHasElement, OptionalGetElement>();
}

}  // namespace graphopt::ops
