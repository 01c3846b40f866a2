#include "ops/elementwise/cast.h"

#include "cpu/ops/common/conversion.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/select/layouts.h"

// Cast, and BitCast, which is a Cast that changes nothing.

namespace graphopt::cpu {
namespace {

Conversion conversion_of_cast(const Node& node) {
  if (const auto* cast = node.op().as<ops::Cast>())
    return {node.input(0)->type().element(), cast->to, cast->narrowing};
  return {ElementType::UInt8, ElementType::UInt8};
}

/// Short rows are quicker to copy together first, and packed ones may begin within a byte.
bool casts_windows_in_place(const Node& node) {
  const ir::Type& result = node.output()->type();
  if (!node.op().is<ops::Cast>() || node.input(0)->constant() || result.layout() != Layout::Plain ||
      result.rank() == 0 ||
      std::min(bit_width(node.input(0)->type().element()), bit_width(result.element())) < 8)
    return false;
  return !result.dims().back().is_static() || result.dims().back().at_least(kConversionGranule);
}

class CastKernel final : public target::Kernel {
 public:
  CastKernel(const Node& node, Workers workers)
      : conversion_(conversion_of_cast(node)), threads_(workers.threads()) {
    info_.name = conversion_.is_copy() ? "copy:cast" : "vector:cast";
    if (casts_windows_in_place(node)) info_.strided_inputs = {0};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t size = operands.node().op().is<ops::Cast>() ? product(operands.output().dims()).value()
                                                             : operands.output().byte_size();
    const double time = conversion_.microseconds(size);
    if (operands.strides(0).empty()) {
      return split(divide_up(size, kConversionGranule), time, threads_,
                   [this, size](const KernelCall& call, size_t begin, size_t end) {
                     const size_t first = begin * kConversionGranule;
                     convert(call, first, first, std::min(end * kConversionGranule, size) - first);
                   });
    }
    return split(
        size, time, threads_,
        [this, nest = broadcasting_nest(operands)](const KernelCall& call, size_t position, size_t end) {
          for (size_t count = 0; position < end; position += count) {
            count = std::min(end - position, nest.columns() - position % nest.columns());
            convert(call, nest.offset(0, position), position, count);
          }
        });
  }

 private:
  void convert(const KernelCall& call, size_t from, size_t to, size_t count) const {
    conversion_(conversion_.source_at(call.inputs[0], from), conversion_.result_at(call.outputs[0], to),
                count);
  }

  Conversion conversion_;
  int threads_;
};

std::optional<LayoutOffer> offer_cast(const Node& node, Layout region, const KernelContext& /*context*/) {
  const bool fits = node.op().is<ops::Cast>() ? is_convertible(node.input(0)->type().element()) &&
                                                    is_convertible(node.output()->type().element())
                                              : node.op().name() == "BitCast";
  return fits && converts_in_layout(node, region) ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kCast{.offer = offer_cast, .make = construct<CastKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
