#include "cpu/ops/data_movement/fill.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/places.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/data_movement/indexing.h"
#include "ops/generator/generators.h"
#include "platform/memory.h"
#include "tensor/elements.h"
#include "tensor/stored_types.h"

// What masks, anchors and positions are made of. Where sizes are free they cannot be folded, and run once for
// each new shape.

namespace graphopt::cpu {
namespace {

class ConstantOfShapeKernel final : public target::Kernel {
 public:
  ConstantOfShapeKernel(const Node& node, Workers workers)
      : value_(FillValue::of(ir::evaluate(node.op(), std::array{make_list({1})}, 1)[0])),
        threads_(workers.threads()) {
    info_ = {.name = "loop:fill", .prepacked_inputs = size_operands(node)};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    return fill_phase(operands, 0, value_, threads_);
  }

 private:
  FillValue value_;
  int threads_;
};

class EyeLikeKernel final : public target::Kernel {
 public:
  EyeLikeKernel(const Node& node, Workers workers)
      : diagonal_(node.op().as<ops::EyeLike>()->k),
        zero_(FillValue::of(make_scalar(node.output()->type().element(), 0))),
        one_(FillValue::of(make_scalar(node.output()->type().element(), 1))),
        threads_(workers.threads()) {
    info_.name = "loop:eye";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const int64_t rows = operands.output().dims()[0].value();
    const int64_t columns = operands.output().dims()[1].value();
    const int64_t shift = std::clamp(diagonal_, -rows, columns);
    const int64_t first = std::max(shift, -shift * columns);
    const auto width = static_cast<int64_t>(one_.bytes);
    const CopyLoop ones{std::min({rows, columns, rows + shift, columns - shift}), 0, (columns + 1) * width};
    BoundKernel bound = fill_phase(operands, 0, zero_, threads_);
    if (ones.extent == 0) return bound;
    bound.phases.push_back({.microseconds = lookup_microseconds(ones.extent, width),
                            .run = [=, this](const KernelCall& call, const Task& /*task*/) {
                              copy_units(one_.in(call), call.outputs[0] + first * width, {1, 0, 0}, ones,
                                         width);
                            }});
    return bound;
  }

 private:
  int64_t diagonal_;
  FillValue zero_;
  FillValue one_;
  int threads_;
};

/// Fills the result with the value for off, and then visits only the indices.
class OneHotKernel final : public target::Kernel {
 public:
  OneHotKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_ = {.name = "loop:one_hot", .prepacked_inputs = size_operands(node)};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Type& type = operands.output();
    const size_t axis = ops::resolve_axis(operands.node().op().as<ops::OneHot>()->axis, type.rank());
    const ops::AxisSplit sizes{size_of_axes(type, 0, axis), type.dims()[axis].value(),
                               size_of_axes(type, axis + 1, type.rank())};
    const size_t width = element_bytes(type);
    BoundKernel bound = fill_phase(operands, 0, {width, kValues}, threads_);
    with_stored_type(operands.input(0).element(), [&]<class Index>(Index) {
      bound.phases.push_back(split(sizes.rows(), lookup_microseconds(sizes.rows(), kAlignment), threads_,
                                   [=](const KernelCall& call, size_t begin, size_t end) {
                                     switch_on<Index>(call, sizes, width, {begin, end});
                                   }));
    });
    return bound;
  }

 private:
  static constexpr size_t kValues = 2;

  template <class Index>
  static void switch_on(const KernelCall& call, ops::AxisSplit sizes, size_t width, Share rows) {
    const auto [outer, depth, inner] = sizes;
    const auto* indices = call.input<Index>(0);
    const std::byte* on = call.inputs[kValues] + width;
    std::byte* plane = call.outputs[0] + rows.begin / inner * depth * inner * width;
    int64_t column = static_cast<int64_t>(rows.begin) % inner;
    for (size_t row = rows.begin; row < rows.end; ++row) {
      if (const auto index = convert<int64_t>(indices[row]); index >= -depth && index < depth)
        copy_bytes(on, plane + ((index + (index < 0 ? depth : 0)) * inner + column) * width, width);
      if (++column < inner) continue;
      column = 0;
      plane += depth * inner * width;
    }
  }

  int threads_;
};

/// With the reference's arithmetic: floats round once, and integers wrap.
template <class T>
class RangeKernel final : public target::Kernel {
 public:
  RangeKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "loop:range";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    const size_t count = operands.output().dims()[0].value();
    return split(count, streaming_microseconds(2 * count * sizeof(Wide)), threads_,
                 [](const KernelCall& call, size_t begin, size_t end) {
                   const auto start = convert<Wide>(*call.input<T>(0));
                   const auto delta = convert<Wide>(*call.input<T>(2));
                   T* result = call.output<T>();
                   // Counting in 32 bits lets every instruction set convert whole vectors.
                   for (size_t first = begin; first < end; first += INT32_MAX) {
                     const auto steps = static_cast<int32_t>(std::min<size_t>(end - first, INT32_MAX));
                     for (int32_t i = 0; i < steps; ++i) {
                       const Wide distance = (static_cast<Wide>(first) + static_cast<Wide>(i)) * delta;
                       result[first + i] = convert<T>(start + distance);
                     }
                   }
                 });
  }

 private:
  int threads_;
};

class TriluKernel final : public target::Kernel {
 public:
  TriluKernel(const Node& node, Workers workers)
      : is_upper_(node.op().as<ops::Trilu>()->upper), threads_(workers.threads()) {
    info_.name = "copy:triangle";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Type& type = operands.output();
    const int64_t rows = type.dims()[type.rank() - 2].value();
    const int64_t columns = type.dims().back().value();
    const size_t width = element_bytes(type);
    const size_t row_bytes = columns * width;
    const ElementType diagonal_type = operands.has(1) ? operands.input(1).element() : ElementType::Undefined;
    return split(type.byte_size() / row_bytes, streaming_microseconds(2 * type.byte_size()), threads_,
                 [=, is_upper = is_upper_](const KernelCall& call, size_t begin, size_t end) {
                   const int64_t shift =
                       std::clamp(diagonal_of(call, diagonal_type), -rows, columns) + (is_upper ? 0 : 1);
                   for (size_t row = begin; row < end; ++row) {
                     const size_t edge =
                         std::clamp<int64_t>(static_cast<int64_t>(row) % rows + shift, 0, columns) * width;
                     const Share kept = is_upper ? Share(edge, row_bytes) : Share(0, edge);
                     std::byte* to = call.outputs[0] + row * row_bytes;
                     std::memset(to + (is_upper ? 0 : edge), 0, row_bytes - kept.size());
                     std::memcpy(to + kept.begin, call.inputs[0] + row * row_bytes + kept.begin, kept.size());
                   }
                 });
  }

 private:
  static int64_t diagonal_of(const KernelCall& call, ElementType type) {
    if (type == ElementType::Undefined) return 0;
    return type == ElementType::Int64 ? *call.input<int64_t>(1) : *call.input<int32_t>(1);
  }

  bool is_upper_;
  int threads_;
};

/// Null if there is none.
decltype(KernelDef::make) fill_kernel_for(const Node& node) {
  if (node.op().is<ops::Trilu>()) return construct<TriluKernel>;
  if (node.op().is<ops::EyeLike>()) return construct<EyeLikeKernel>;
  if (node.op().is<ops::OneHot>())
    return is_computable(node.input(0)->type().element()) ? construct<OneHotKernel> : nullptr;
  if (node.op().name() == "ConstantOfShape") return construct<ConstantOfShapeKernel>;
  const ElementType type = node.output()->type().element();
  decltype(KernelDef::make) make = nullptr;
  if (node.op().name() != "Range" || !is_computable(type)) return make;
  with_stored_type(type, [&]<class T>(T) { make = construct<RangeKernel<T>>; });
  return make;
}

std::optional<LayoutOffer> offer_fill(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (region != Layout::Plain || fill_kernel_for(node) == nullptr) return std::nullopt;
  return offer_through(node, region);
}

KernelPtr make_fill(const Node& node, const KernelContext& context) {
  return fill_kernel_for(node)(node, context);
}

}  // namespace

FillValue FillValue::of(const Tensor& scalar) {
  FillValue value{scalar.byte_size()};
  std::memcpy(value.constant.data(), scalar.raw_data(), value.bytes);
  return value;
}

void FillValue::write(const KernelCall& call, std::byte* to, size_t count) const {
  const std::span element(in(call), bytes);
  if (std::ranges::all_of(element, [&](std::byte each) { return each == element[0]; }))
    return void(std::memset(to, static_cast<int>(element[0]), count * bytes));
  copy_units(element.data(), to, {1, 0, 0}, {static_cast<int64_t>(count), 0, static_cast<int64_t>(bytes)},
             bytes);
}

Phase fill_phase(const Operands& operands, size_t output, const FillValue& value, int threads) {
  const size_t bytes = operands.output(output).byte_size();
  return split(bytes / value.bytes, streaming_microseconds(bytes), threads,
               [=](const KernelCall& call, size_t begin, size_t end) {
                 value.write(call, call.outputs[output] + begin * value.bytes, end - begin);
               });
}

const KernelDef kFill{.offer = offer_fill, .make = make_fill, .takes_free_sizes = true};

}  // namespace graphopt::cpu
