#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/data_movement/indexing.h"
#include "tensor/elements.h"

// What masks, anchors and positions are made of. Where sizes are free they cannot be folded, and run once for
// each new shape.

namespace graphopt::cpu {
namespace {

class ConstantOfShapeKernel final : public target::Kernel {
 public:
  ConstantOfShapeKernel(const Node& node, Workers workers)
      : value_(ir::evaluate(node.op(), std::array{make_list({1})}, 1)[0]), threads_(workers.threads()) {
    info_ = {.name = "loop:fill", .prepacked_inputs = size_operands(node)};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t bytes = operands.output().byte_size();
    const size_t width = value_.byte_size();
    return split(bytes / width, streaming_microseconds(bytes), threads_,
                 [this, width](const KernelCall& call, size_t begin, size_t end) {
                   gather_units(static_cast<const std::byte*>(value_.raw_data()), 0,
                                call.outputs[0] + begin * width, static_cast<int64_t>(end - begin), width);
                 });
  }

 private:
  Tensor value_;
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
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    const size_t count = operands.output().dims()[0].value();
    return split(count, streaming_microseconds(2 * count * sizeof(Wide)), threads_,
                 [](const KernelCall& call, size_t begin, size_t end) {
                   const auto start = static_cast<Wide>(*call.input<T>(0));
                   const auto delta = static_cast<Wide>(*call.input<T>(2));
                   T* result = call.output<T>();
                   for (size_t i = begin; i < end; ++i) {
                     const Wide distance = static_cast<Wide>(i) * delta;
                     result[i] = static_cast<T>(start + distance);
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
  if (node.op().name() == "ConstantOfShape") return construct<ConstantOfShapeKernel>;
  if (node.op().name() != "Range") return nullptr;
  switch (node.output()->type().element()) {
    case ElementType::Int32:
      return construct<RangeKernel<int32_t>>;
    case ElementType::Int64:
      return construct<RangeKernel<int64_t>>;
    case ElementType::Float32:
      return construct<RangeKernel<float>>;
    default:
      return nullptr;
  }
}

std::optional<LayoutOffer> offer_fill(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (region != Layout::Plain || fill_kernel_for(node) == nullptr) return std::nullopt;
  return offer_through(node, region);
}

KernelPtr make_fill(const Node& node, const KernelContext& context) {
  return fill_kernel_for(node)(node, context);
}

}  // namespace

const KernelDef kFill{.offer = offer_fill, .make = make_fill, .takes_free_sizes = true};

}  // namespace graphopt::cpu
