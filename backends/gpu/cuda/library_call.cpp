#include "gpu/cuda/library_call.h"

#include <algorithm>
#include <span>

#include "base/format.h"
#include "ops/common/axes.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::cuda {
namespace {

using gpu::Access;
using gpu::TensorView;
using Extents = std::span<const int64_t>;

/// Lays row-major elements out by `strides`, and returns the end of those that it read.
const double* scatter(const double* from, Extents shape, Extents strides, double* to) {
  if (shape.empty()) {
    *to = *from;
    return from + 1;
  }
  for (int64_t i = 0; i < shape[0]; ++i)
    from = scatter(from, shape.subspan(1), strides.subspan(1), to + i * strides[0]);
  return from;
}

Tensor packed(const Tensor& tensor, const Form& form) {
  std::vector<double> elements(element_count(form.shape));
  scatter(read_elements<double>(tensor).data(), tensor.shape(), form.strides, elements.data());
  return make_tensor(form.element, {std::ssize(elements)}, elements);
}

/// Each size that `model` has on the same axis is as free as it is there.
gpu::Extents sized_like(const Shape& shape, const gpu::Extents& model) {
  gpu::Extents extents = gpu::fixed_extents(shape);
  for (size_t axis = 0; axis < std::min(shape.size(), model.size()); ++axis) {
    if (model[axis] == shape[axis]) extents[axis] = model[axis];
  }
  return extents;
}

/// Memory in this form, for a tensor of the shape `model`.
TensorView view_in(gpu::Operand operand, const Form& form, const gpu::Extents& model) {
  const gpu::Extents shape = sized_like(form.shape, model);
  return {std::move(operand), form.element, shape, gpu::dense_strides_like(shape, form.strides)};
}

}  // namespace

Form Form::row_major(ElementType element, const Shape& shape) {
  return {element, shape, ops::strides_of(shape)};
}

Form Form::channels_last(ElementType element, const Shape& shape) {
  Shape physical = shape;
  std::rotate(physical.begin() + 1, physical.begin() + 2, physical.end());
  Shape strides = ops::strides_of(physical);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return {element, shape, strides};
}

std::optional<Form> Form::channel_slice(const TensorView& view) {
  // The last axis with more than one pixel gives their pitch.
  const Shape shape = values_of(view.shape);
  Shape whole = shape;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (axis != 1 && shape[axis] > 1) whole[1] = view.strides[axis].value();
  }
  if (whole[1] < shape[1] || storage_bytes(view.element, whole[1]) % gpu::kTensorAlignment != 0)
    return std::nullopt;
  Form form{view.element, shape, channels_last(view.element, whole).strides};
  return form.describes(view) ? std::optional(std::move(form)) : std::nullopt;
}

size_t Form::bytes() const { return storage_bytes(element, element_count(shape)); }

bool Form::describes(const TensorView& view) const {
  if (view.element != element || values_of(view.shape) != shape || view.origin != 0) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && view.strides[axis] != strides[axis]) return false;
  }
  return true;
}

std::optional<ElementType> operand_element(const ir::Node& node, Precision precision) {
  const auto is_empty = [](const ir::Value* value) { return element_count(value->type().shape()) == 0; };
  if (is_empty(node.input(0)) || is_empty(node.input(1)) || is_empty(node.output())) return std::nullopt;
  const ElementType element = node.input(0)->type().element();
  if (element == ElementType::Int8 && node.input(1)->type().element() == element) return element;
  if (element != ElementType::Float32 && element != ElementType::Float16) return std::nullopt;
  if (precision == Precision::BFloat16 && element == ElementType::Float32) return ElementType::BFloat16;
  return precision == Precision::Float16 ? ElementType::Float16 : element;
}

bool has_more_than_sums(const ir::Node& node) {
  const auto* gemm = node.op().as<ops::Gemm>();
  return node.op().is<ir::Fused>() || bias_input(node) || (gemm != nullptr && gemm->alpha != 1);
}

std::optional<size_t> bias_input(const ir::Node& node) {
  constexpr size_t kBias = 2;
  return main_input(node, kBias) != nullptr ? std::optional(kBias) : std::nullopt;
}

std::optional<size_t> residual_input(const ir::EpilogueStep& step) {
  return step.op->is<ops::Add>() ? std::optional(step.first_input + 1 - step.running_input) : std::nullopt;
}

void LibraryCall::read(size_t input, const Form& form) {
  const TensorView source = gpu::input_view(node_, input);
  gpu::Operand operand = source.operand;
  if (!form.describes(source)) {
    if (const ir::ConstantPtr& constant = node_.input(input)->constant()) {
      operand = gpu::Weight{constant, text("cuda:{}:{}:{}", form.element, form.shape, form.strides),
                            [form](const Tensor& tensor) { return packed(tensor, form); }};
    } else {
      operand = sequence_.add_scratch(form.bytes());
      sequence_.launches.push_back(gpu::generate_copy(source, view_in(operand, form, source.shape)));
    }
  }
  parameters_.push_back({std::move(operand), Access::Read, form.element});
}

void LibraryCall::read_number(float number) {
  const gpu::Weight weight{std::make_shared<const ir::Constant>(make_scalar(ElementType::Float32, number))};
  parameters_.push_back({weight, Access::Read, ElementType::Float32});
}

void LibraryCall::write_output(const Form& form) {
  parameters_.push_back({gpu::Output{}, Access::Write, form.element});
}

void LibraryCall::write_sums(const Form& form) {
  TensorView sums = gpu::output_view(node_);
  const bool is_in_place = form.describes(sums);
  if (!is_in_place) {
    const gpu::Extents shape = sized_like(main_type(node_).shape(), sums.shape);
    sums = view_in(sequence_.add_scratch(form.bytes()), form, shape);
    sums.shape = shape;
  }
  parameters_.push_back({sums.operand, Access::Write, form.element});
  if (!is_in_place || has_more_than_sums(node_)) epilogue_ = gpu::generate_epilogue(node_, sums);
}

gpu::LaunchSequence LibraryCall::finish(std::string label, gpu::DeviceKernelPtr kernel,
                                        size_t workspace_bytes) {
  if (workspace_bytes > 0)
    parameters_.push_back({sequence_.add_scratch(workspace_bytes), Access::Write, ElementType::UInt8});
  sequence_.launches.push_back({std::move(label), std::move(parameters_), std::move(kernel)});
  if (epilogue_) sequence_.launches.push_back(std::move(*epilogue_));
  return std::move(sequence_);
}

}  // namespace graphopt::cuda
