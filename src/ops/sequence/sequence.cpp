#include "ops/sequence/sequence.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ir/new_results.h"
#include "ir/run_value.h"
#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "platform/memory.h"
#include "tensor/elements.h"

// Sequences and optionals.

namespace graphopt::ops {
namespace {

using ir::BodyRunner;
using ir::RunValue;
using ir::RunValues;
using ir::Sequence;
using AnyInputs = std::span<const RunValue>;

constexpr ir::Operand kSequence{.is_data = true, .types = ir::TypeClass::Sequence};
constexpr ir::Operand kAnyValue{.is_data = true, .types = ir::TypeClass::Value};

bool has(AnyInputs inputs, size_t index) { return index < inputs.size() && inputs[index].has_value(); }

size_t position_in(const Sequence& sequence, int64_t index) {
  return resolve_index(index, static_cast<int64_t>(sequence.size()));
}

int64_t index_in(const RunValue& scalar) { return read_scalar<int64_t>(scalar.tensor()); }

/// Equally spaced rows within a tensor, in elements.
struct SpacedRows {
  size_t first;
  size_t step;
};

template <size_t kBytes>
void copy_short_rows(const std::byte* from, size_t from_step, std::byte* to, size_t to_step, size_t rows) {
  for (size_t row = 0; row < rows; ++row) std::memcpy(to + row * to_step, from + row * from_step, kBytes);
}

void copy_rows(const Tensor& from, SpacedRows source, Tensor& to, SpacedRows target, size_t rows,
               size_t length) {
  const size_t width = from.type() == ElementType::String ? 0 : bit_width(from.type()) / 8;
  if (width == 0 || length == 0) {
    for (size_t row = 0; row < rows; ++row)
      copy_elements(from, source.first + row * source.step, to, target.first + row * target.step, length);
    return;
  }
  const auto* input = static_cast<const std::byte*>(from.raw_data()) + source.first * width;
  auto* output = static_cast<std::byte*>(to.mutable_raw_data()) + target.first * width;
  const size_t bytes = length * width;
  constexpr std::array kByPowerOfTwo{copy_short_rows<1>, copy_short_rows<2>, copy_short_rows<4>,
                                     copy_short_rows<8>, copy_short_rows<16>};
  if (const size_t power = std::countr_zero(bytes);
      std::has_single_bit(bytes) && power < kByPowerOfTwo.size())
    return kByPowerOfTwo[power](input, source.step * width, output, target.step * width, rows);
  for (size_t row = 0; row < rows; ++row)
    std::memcpy(output + row * target.step * width, input + row * source.step * width, bytes);
}

/// Each row of the result, which begins at `axis`, takes one row of every tensor.
Tensor side_by_side(std::span<const Tensor> tensors, Shape shape, size_t axis) {
  constexpr size_t kRowsInCache = 256;
  Tensor result = Tensor::uninitialized(tensors.front().type(), std::move(shape));
  if (result.size() == 0) return result;
  const size_t rows = split_at(result.shape(), axis).outer;
  const size_t step = result.size() / rows;
  for (size_t row = 0; row < rows; row += kRowsInCache) {
    size_t first = row * step;
    for (const Tensor& tensor : tensors) {
      check_interruption();
      const size_t length = tensor.size() / rows;
      copy_rows(tensor, {row * length, length}, result, {first, step}, std::min(kRowsInCache, rows - row),
                length);
      first += length;
    }
  }
  return result;
}

Tensor joined(std::span<const Tensor> tensors, int64_t axis) {
  Concat concat;
  concat.axis = axis;
  // The parts are mostly many and equal, and then one tells all.
  const auto is_like_first = [&](const Tensor& tensor) {
    return tensor.type() == tensors[0].type() && tensor.shape() == tensors[0].shape();
  };
  const bool are_equal = tensors[0].size() > 0 && std::ranges::all_of(tensors, is_like_first);
  Shape shape = ir::infer_from_tensors(concat, are_equal ? tensors.first(1) : tensors, 1)[0].shape();
  const size_t along = concat.resolved_axis(shape.size());
  if (are_equal) shape[along] *= std::ssize(tensors);
  return side_by_side(tensors, std::move(shape), along);
}

/// As stretch_of(), but a view where the part is contiguous. No op writes to its inputs.
Tensor shared_stretch_of(const Tensor& tensor, size_t axis, int64_t first, Shape shape) {
  const size_t width = tensor.type() == ElementType::String ? 0 : bit_width(tensor.type()) / 8;
  if (width == 0 || tensor.size() == 0 || split_at(tensor.shape(), axis).outer > 1)
    return stretch_of(tensor, axis, first, std::move(shape));
  const size_t offset = first * split_at(tensor.shape(), axis).inner * width;
  return Tensor::view(tensor.type(), static_cast<const std::byte*>(tensor.raw_data()) + offset,
                      std::move(shape), std::make_shared<const Tensor>(tensor));
}

/// An op whose result is of the kind `kResult`, with the element type that result_type() gives.
template <class Self, ValueKind kResult>
struct Giving : Definition<Self, ir::ValueOp> {
  static Signature describe() { return {.inputs = Self::operands(), .traits = kStatesTypes}; }
  void infer(Inference& inference) const override { inference.set_kind(kResult); }
  RunValues run(AnyInputs inputs, BodyRunner& /*bodies*/) const override {
    RunValues results;
    results.emplace_back(this->self().apply(inputs));
    return results;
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
    const Sequence& old = inputs[0].sequence();
    const bool appends = !has(inputs, 2) || std::cmp_equal(index_in(inputs[2]), old.size());
    Sequence sequence =
        old.with(appends ? old.size() : position_in(old, index_in(inputs[2])), inputs[1].tensor());
    check_memory_limit(sequence.byte_size());
    return sequence;
  }
};

struct SequenceErase : Giving<SequenceErase, ValueKind::Sequence> {
  static constexpr std::string_view kName = "SequenceErase";
  static std::vector<ir::Operand> operands() { return {kSequence, kIndices.optional()}; }

  static Sequence apply(AnyInputs inputs) {
    const Sequence& old = inputs[0].sequence();
    return old.without(position_in(old, has(inputs, 1) ? index_in(inputs[1]) : -1));
  }
};

struct SequenceAt : Giving<SequenceAt, ValueKind::Tensor> {
  static constexpr std::string_view kName = "SequenceAt";
  static std::vector<ir::Operand> operands() { return {kSequence, kIndices}; }
  static Tensor apply(AnyInputs inputs) {
    return inputs[0].sequence()[position_in(inputs[0].sequence(), index_in(inputs[1]))];
  }
};

struct SequenceLength : Giving<SequenceLength, ValueKind::Tensor> {
  static constexpr std::string_view kName = "SequenceLength";
  static std::vector<ir::Operand> operands() { return {kSequence}; }
  void infer(Inference& inference) const override { inference.set_type({ElementType::Int64, Dims{}}); }
  static Tensor apply(AnyInputs inputs) {
    return make_tensor<uint64_t>(ElementType::Int64, {}, {inputs[0].sequence().size()});
  }
};

struct ConcatFromSequence : Giving<ConcatFromSequence, ValueKind::Tensor>, ir::GivesNewResults {
  static constexpr std::string_view kName = "ConcatFromSequence";
  int64_t axis = 0;
  bool new_axis = false;

  Fields fields() { return {{"axis", axis}, {"new_axis", new_axis}}; }
  static std::vector<ir::Operand> operands() { return {kSequence}; }
  bool is_new(size_t /*output*/, size_t /*input_count*/, BodyResults /*is_new_in*/) const override {
    return true;
  }
  Tensor apply(AnyInputs inputs) const {
    const std::vector<Tensor> tensors = inputs[0].sequence().tensors();
    if (tensors.empty()) fail(ErrorCode::InvalidInput, "the sequence is empty");
    return new_axis ? stacked(tensors, axis) : joined(tensors, axis);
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
    std::vector<Tensor> parts;
    int64_t first = 0;
    for (const int64_t size :
         sequence_parts(x.shape()[cut], has(inputs, 1) ? inputs[1].tensor() : Tensor())) {
      check_interruption();
      Shape shape = x.shape();
      shape[cut] = size;
      parts.push_back(keep_dims || has(inputs, 1) ? shared_stretch_of(x, cut, first, std::move(shape))
                                                  : slice_at(x, cut, first));
      first += size;
    }
    return Sequence::taking(parts);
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

  RunValues run(AnyInputs inputs, BodyRunner& /*bodies*/) const override {
    return {has(inputs, 0) ? inputs[0] : RunValue()};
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

  static RunValue apply(AnyInputs inputs) {
    if (!has(inputs, 0)) fail(ErrorCode::InvalidInput, "the optional is empty");
    return inputs[0];
  }
};

}  // namespace

void SequenceConstruct::infer(Inference& inference) const { inference.set_kind(ValueKind::Sequence); }

RunValues SequenceConstruct::run(AnyInputs inputs, BodyRunner& /*bodies*/) const {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const RunValue& input : inputs) tensors.push_back(input.tensor());
  return {Sequence::taking(tensors)};
}

Tensor stacked(std::span<const Tensor> tensors, int64_t axis) {
  const Tensor& first = tensors.front();
  for (const Tensor& tensor : tensors) {
    if (tensor.type() != first.type() || tensor.shape() != first.shape()) {
      fail(ErrorCode::InvalidInput, "the tensors to be stacked must agree, but are {} and {}",
           ir::Type::of(first), ir::Type::of(tensor));
    }
  }
  Shape shape = first.shape();
  ir::check_rank(shape.size() + 1);
  const size_t added = resolve_axis(axis, shape.size() + 1);
  shape.insert(shape.begin() + static_cast<int64_t>(added), std::ssize(tensors));
  return side_by_side(tensors, std::move(shape), added);
}

Tensor stretch_of(const Tensor& tensor, size_t axis, int64_t first, Shape shape) {
  Tensor part = Tensor::uninitialized(tensor.type(), std::move(shape));
  if (part.size() == 0) return part;
  const auto [outer, length, inner] = split_at(tensor.shape(), axis);
  const size_t row = part.size() / outer;
  copy_rows(tensor, {static_cast<size_t>(first * inner), static_cast<size_t>(length * inner)}, part, {0, row},
            outer, row);
  return part;
}

Tensor slice_at(const Tensor& tensor, size_t axis, int64_t position) {
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + static_cast<int64_t>(axis));
  return shared_stretch_of(tensor, axis, position, std::move(shape));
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
