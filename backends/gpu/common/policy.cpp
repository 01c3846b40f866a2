#include "gpu/common/policy.h"

#include <algorithm>
#include <numeric>

#include "gpu/codegen/generator.h"
#include "gpu/common/storage.h"
#include "ir/fused.h"
#include "ir/strides.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {
namespace {

bool may_flush_subnormals(const ir::Node& node) {
  if (main_op(node.op()).traits().gemm_like)
    return epilogue_of(node.op()).empty() || node.exactness == ir::Exactness::None;
  const auto is_float32 = [](const ir::Value* value) {
    return value != nullptr && value->type().element() == ElementType::Float32;
  };
  return node.op().traits().crosses_devices || (std::ranges::none_of(node.inputs(), is_float32) &&
                                                std::ranges::none_of(node.outputs(), is_float32));
}

}  // namespace

std::string Policy::refusal(const ir::Node& node) const {
  if (is_for_gemms_only_ && !may_flush_subnormals(node)) return "the device flushes subnormal numbers";
  const std::string reason = generator_refusal(node);
  const auto claims = [&](const auto& library) { return library->claims(node); };
  return reason.empty() || std::ranges::any_of(libraries_, claims) ? "" : reason;
}

ir::ValueMap<ir::Storage> Policy::storages(const ir::Graph& graph) const {
  return storages_of(graph, precision_);
}

// Accesses stay coalesced, and vectors as wide as they were.
bool Policy::can_slice(const ir::Value& value, const Shape& strides, int64_t origin) const {
  const ir::Type& type = value.type();
  const auto alignment = [&](int64_t elements) {
    return std::gcd(storage_bytes(type.stored_element(), elements), kTensorAlignment);
  };
  const Shape dense = ir::dense_strides(type);
  const std::vector<size_t> axes = ir::axes_by_stride(type.shape(), dense);
  // A free size's remainder must not decide, or it would decide the kernels' text. So it takes rows that
  // start on 16 bytes at every size.
  const bool is_free = value.generic && !value.generic->type.is_static() && !axes.empty();
  if (is_free && alignment(extents_of(value)[axes.back()].divisor()) != kTensorAlignment) return false;
  const auto is_as_good = [&](size_t axis) {
    return dense[axis] == 1 ? strides[axis] == 1 : alignment(strides[axis]) >= alignment(dense[axis]);
  };
  return alignment(origin) == kTensorAlignment && ir::axes_by_stride(type.shape(), strides) == axes &&
         std::ranges::all_of(axes, is_as_good);
}

bool Policy::needs_dense(const ir::Node& node, const ir::Value& value) const {
  return node.op().traits().crosses_devices || std::ranges::any_of(libraries_, [&](const auto& library) {
           return library->needs_dense(node, value);
         });
}

}  // namespace graphopt::gpu
