#include "passes/common/views.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "tensor/elements.h"

namespace graphopt::passes {
namespace {

using ops::StridedView;

std::optional<StridedView> view_of_part(const StridedView& input, const ir::Node& split,
                                        const ir::Value& part) {
  const size_t axis = ops::resolve_axis(split.op().as<ops::Split>()->axis, part.type().rank());
  int64_t first = 0;
  int64_t next = 0;
  for (const ir::Value* output : split.outputs()) {
    if (!output->dims()[axis].is_static()) return std::nullopt;
    if (output == &part) first = next;
    next += output->dims()[axis].value();
  }
  return input.sliced(axis, first, part.dims()[axis].value(), 1);
}

std::optional<StridedView> view_of_slice(std::optional<StridedView> view, const ir::Node& slice,
                                         ir::Inputs parameters) {
  const ir::Dims& dims = slice.input(0)->dims();
  const ir::Ints starts = read_elements<int64_t>(parameters[1]);
  const ir::Ints ends = read_elements<int64_t>(parameters[2]);
  const ir::Ints axes =
      parameters[3] ? read_elements<int64_t>(parameters[3]) : ops::first_integers(std::ssize(starts));
  const ir::Ints steps = parameters[4] ? read_elements<int64_t>(parameters[4]) : ir::Ints(starts.size(), 1);
  for (size_t i = 0; view && i < axes.size(); ++i) {
    const size_t axis = ops::resolve_axis(axes[i], dims.size());
    const auto [first, count] = ops::Slice::select(dims[axis], starts[i], ends[i], steps[i]);
    if (count == dims[axis] && steps[i] == 1) continue;
    view = dims[axis].is_static() ? view->sliced(axis, first.value(), count.value(), steps[i]) : std::nullopt;
  }
  return view;
}

/// Of a Gather with one index. The axis stays.
std::optional<StridedView> view_of_pick(const StridedView& input, const ir::Node& gather,
                                        const Tensor& indices) {
  const ir::Dims& dims = gather.input(0)->dims();
  const size_t axis = ops::resolve_axis(gather.op().as<ops::Gather>()->axis, dims.size());
  if (indices.size() != 1 || !dims[axis].is_static()) return std::nullopt;
  return input.sliced(axis, ops::resolve_index(read_scalar<int64_t>(indices), dims[axis].value()), 1, 1);
}

}  // namespace

std::optional<StridedView> follow_view(const StridedView& input, const ir::Dims& source,
                                       const ir::Value& result) {
  const ir::Node& node = *result.producer();
  const ir::Op& op = node.op();
  if (!result.type().has_rank() || result.type().is_empty()) return std::nullopt;
  if (op.traits().view) return input.reshaped(source, result.dims());
  if (const auto* transpose = op.as<ops::Transpose>())
    return input.transposed(transpose->order(result.type().rank()));
  if (op.is<ops::Split>()) return view_of_part(input, node, result);
  if (op.is<ops::Expand>()) {
    // A free size in the target that is neither 1 nor the input's is an error, which only the op would find.
    const std::optional<ir::Dims>& target = node.input(1)->fact().contents;
    return target && ops::broadcasts_into(*target, result.dims()) ? input.expanded(source, result.dims())
                                                                  : std::nullopt;
  }
  const auto parameters = op.is<ops::Slice, ops::Gather>() ? ops::known_parameters(node) : std::nullopt;
  if (!parameters) return std::nullopt;
  if (op.is<ops::Slice>()) return view_of_slice(input, node, ir::Inputs(*parameters));
  const auto picked = view_of_pick(input, node, (*parameters)[1]);
  return picked ? picked->reshaped(source, result.dims()) : std::nullopt;
}

}  // namespace graphopt::passes
