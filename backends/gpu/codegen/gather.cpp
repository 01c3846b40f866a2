#include <algorithm>

#include "gpu/codegen/attributes.h"
#include "gpu/codegen/copy.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/indices.h"
#include "ops/common/axes.h"
#include "ops/data_movement/slicing.h"
#include "tensor/elements.h"

// GatherElements, GatherND, and Gather with indices that only the run knows or that the run is to refuse.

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
  const Extent length = from.shape[axis];
  const Extent stride = from.strides[axis];

  // The indices' axes take the place of the picked one.
  from.strides.insert(from.strides.erase(from.strides.begin() + axis), indices.shape.size(), 0);
  from.shape = to.shape;
  const size_t picked = add_axis(from, length, stride);
  indices.strides.insert(indices.strides.begin(), axis, 0);
  const Copy copy{from, to};

  Writer writer("gather");
  const Position at = writer.spread(Walk(to), copy.lanes());
  copy.write(writer, at.with(load_index(writer, indices, at, length), Walk(from.shape, {picked})));
  return {.launches = {writer.finish()}, .fault = index_fault({length})};
}

LaunchSequence make_gather_elements(const ir::Node& node) {
  const TensorView to = output_view(node);
  TensorView from = input_view(node, 0);
  const size_t axis = ops::resolve_axis(attribute_of<int64_t>(node.op(), "axis", 0), from.shape.size());
  const Extent length = from.shape[axis];
  const size_t picked = detach_axis(from, axis);

  Writer writer("gather_elements");
  const Position at = writer.spread(Walk(to));
  const Index index = load_index(writer, input_view(node, 1), at, length);
  Copy{from, to}.write(writer, at.with(index, Walk(from.shape, {picked})));
  return {.launches = {writer.finish()}, .fault = index_fault({length})};
}

LaunchSequence make_gather_nd(const ir::Node& node) {
  const TensorView to = output_view(node);
  const TensorView data = input_view(node, 0);
  const IndexTuples tuples(input_view(node, 1), data.shape,
                           attribute_of<int64_t>(node.op(), "batch_dims", 0));
  const TensorView from = tuples.slices_of(data, to.shape);
  const Copy copy{from, to};

  Writer writer("gather_nd");
  const Walk walk(to);
  const Position at = writer.spread(walk, tuples.serves_lanes(walk, copy.lanes()) ? copy.lanes() : 1);
  copy.write(writer, at.with(tuples.load(writer, at), tuples.walk(from)));
  return {.launches = {writer.finish()}, .fault = index_fault(tuples.sizes())};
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

const Family kGatherElements{
    [](const ir::Op& op) { return op.name() == "GatherElements"; }, no_refusal,
    [](const ir::Node& node) { return sole_candidate("gather_elements", node, make_gather_elements); }};

const Family kGatherNd{
    [](const ir::Op& op) { return op.name() == "GatherND"; }, no_refusal,
    [](const ir::Node& node) { return sole_candidate("gather_nd", node, make_gather_nd); }};

}  // namespace graphopt::gpu::codegen
