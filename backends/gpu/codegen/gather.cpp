#include <algorithm>

#include "gpu/codegen/copy.h"
#include "gpu/codegen/family.h"
#include "ops/common/axes.h"
#include "ops/data_movement/slicing.h"
#include "tensor/elements.h"

// Gather with indices that only the run knows, or that the run is to refuse.

namespace graphopt::gpu::codegen {
namespace {

size_t picked_axis(const ir::Node& node) {
  return ops::resolve_axis(node.op().as<ops::Gather>()->axis, node.input(0)->type().rank());
}

LaunchSequence make_gather(const ir::Node& node) {
  const size_t axis = picked_axis(node);
  const TensorView to = output_view(node);
  TensorView indices = input_view(node, 1);
  TensorView from = input_view(node, 0);
  const int64_t length = from.shape[axis];
  const int64_t stride = from.strides[axis];

  // The indices' axes take the place of the picked one.
  from.strides.insert(from.strides.erase(from.strides.begin() + axis), indices.shape.size(), 0);
  from.shape = to.shape;
  const size_t picked = add_axis(from, length, stride);
  indices.strides.insert(indices.strides.begin(), axis, 0);
  const Copy copy{from, to};

  Writer writer("gather");
  const Position at = writer.spread(Walk(to), copy.lanes());
  const std::string given = writer.load_one(indices, at);
  const std::string index = writer.variable("i64", "index", text("{0} < 0 ? {0} + {1} : {0}", given, length));
  writer.when(text("{0} < 0 || {0} >= {1}", index, length), [&] {
    writer.raise_fault();
    writer.line("{} = 0;", index);
  });
  copy.write(writer, at.with(Index("(u32)" + index), Walk(from.shape, {picked})));
  return {.launches = {writer.finish()}, .fault = text("an index is out of range for the size {}", length)};
}

bool has_index_map(const ir::Node& node) {
  const Tensor indices = node.input(1)->fact().known_tensor();
  const int64_t length = node.input(0)->type().shape()[picked_axis(node)];
  return indices && std::ranges::all_of(read_elements<int64_t>(indices),
                                        [&](int64_t index) { return index >= -length && index < length; });
}

std::vector<Candidate> gather_candidates(const ir::Node& node) {
  return has_index_map(node) ? kDataMovement.candidates(node) : sole_candidate("gather", node, make_gather);
}

}  // namespace

const Family kGather{is_one_of<ops::Gather>, no_refusal, gather_candidates};

}  // namespace graphopt::gpu::codegen
