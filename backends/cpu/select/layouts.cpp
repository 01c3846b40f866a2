#include "cpu/select/layouts.h"

#include "cpu/onednn/runtime.h"
#include "ops/quantization/quantization.h"

namespace graphopt::cpu {

Layout native_blocked_layout() {
  return onednn::may_use(dnnl::cpu_isa::avx512_core) ? Layout::Blocked16 : Layout::Blocked8;
}

Layout region_of(const Node& node) {
  const Layout result = node.output()->type().layout();
  return result != Layout::Plain ? result : node.input(0)->type().layout();
}

bool fills_layout(const ir::Type& type, Layout layout) {
  if (layout == Layout::Plain) return true;
  const bool is_narrow = ops::is_8bit(type.element()) || type.element() == ElementType::BFloat16;
  return (type.element() == ElementType::Float32 || (is_narrow && layout == Layout::ChannelsLast)) &&
         type.rank() >= 3 && type.rank() <= 5 && type.dims()[1].exact_divide(block_size(layout)).has_value();
}

bool is_plain_in_memory(const ir::Type& type, Layout layout) {
  if (layout == Layout::Plain) return true;
  const ir::Dims& dims = type.dims();
  return fills_layout(type, layout) && (dims[1] == 1 || product(dims.begin() + 2, dims.end()) == 1);
}

size_t physical_axis(size_t axis, size_t rank, Layout layout) {
  if (layout != Layout::ChannelsLast || axis == 0) return axis;
  return axis == 1 ? rank - 1 : axis - 1;
}

LayoutOffer offer_through(const Node& node, Layout region, double cost) {
  LayoutOffer offer{std::vector(node.inputs().size(), Layout::Plain),
                    std::vector(node.outputs().size(), region), cost};
  offer.inputs[0] = region;
  return offer;
}

double traffic_cost(const ir::Type& type) {
  constexpr double kBytesPerMicrosecond = 10'000;
  return static_cast<double>(type.is_static() ? type.byte_size() : type.typical().byte_size()) /
         kBytesPerMicrosecond;
}

double writing_cost(const ir::Type& type, Layout layout) {
  return layout == Layout::ChannelsLast ? traffic_cost(type) / 2 : 0;
}

}  // namespace graphopt::cpu
