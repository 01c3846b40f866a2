#include <algorithm>

#include "gpu/codegen/attributes.h"
#include "gpu/codegen/copy.h"
#include "gpu/codegen/family.h"
#include "tensor/elements.h"

namespace graphopt::gpu::codegen {
namespace {

/// A copy whose source ends at the diagonal.
LaunchSequence make_trilu(const ir::Node& node) {
  Copy copy{input_view(node, 0), output_view(node)};
  const size_t row_axis = copy.to.shape.size() - 2;
  const Extent rows = copy.to.shape[row_axis];
  const Extent columns = copy.to.shape[row_axis + 1];
  const int64_t given =
      node.input(1) != nullptr ? read_scalar<int64_t>(node.input(1)->fact().known_tensor()) : 0;
  const int64_t side = flag_of(node.op(), "upper", true) ? 1 : -1;
  const int64_t diagonal = std::clamp(given, -rows.value(), columns.value());
  const bool is_free = varies_with_sizes(node.input(1)) || (rows + columns).is_free();
  Extents strides(row_axis);
  strides.insert(strides.end(), {-side, side});
  copy.from.bounds.push_back(
      {std::move(strides), (is_free ? Extent::free(diagonal) : diagonal) * -side, rows + columns});
  return {{copy_launch("trilu", copy)}};
}

}  // namespace

const Family kTrilu{[](const ir::Op& op) { return op.name() == "Trilu"; }, parameter_refusal,
                    [](const ir::Node& node) { return sole_candidate("trilu", node, make_trilu); }};

}  // namespace graphopt::gpu::codegen
