#include "gpu/codegen/block_weights.h"

#include "gpu/codegen/family.h"
#include "gpu/codegen/indices.h"
#include "gpu/codegen/scalars.h"
#include "ir/fused.h"

namespace graphopt::gpu::codegen {

BlockWeights::BlockWeights(const ir::Node& node, const ops::BlockFormat& format)
    : format_(format), codes_(input_view(node, 1)), scales_(input_view(node, 2)) {
  if (main_input(node, 3) != nullptr) zeros_ = input_view(node, 3);
}

TensorView BlockWeights::layout() const {
  return {codes_.operand, codes_.element, {codes_.shape[0], format_.depth}, {format_.depth, 1}, 0};
}

std::string BlockWeights::load(Writer& writer, const Index& row, const Index& step,
                               const std::string& condition) const {
  const auto element = [&](const TensorView& view, const Index& column) {
    return writer.load_one(
        view,
        Position().with(row, Walk(view.shape, {0})).with(column, Walk(view.shape, {1})).provided(condition));
  };
  const auto code = [&](const TensorView& view, const Index& column) {
    const int64_t per_byte = 8 / format_.bits;
    return text("(float)((u32){} >> ({}) & {})", element(view, column / per_byte),
                column % per_byte * format_.bits, (1 << format_.bits) - 1);
  };
  const Index block = writer.let("block", step / format_.block_size);
  const std::string weight = code(codes_, step);
  const std::string zero = !zeros_                                 ? text("{}", format_.middle())
                           : zeros_->element == ElementType::UInt8 ? code(*zeros_, block)
                                                                   : element(*zeros_, block);
  return writer.define("float", "weight", text("({} - {}) * {}", weight, zero, element(scales_, block)));
}

namespace {

LaunchSequence make_block_gather(const ir::Node& node) {
  const BlockWeights table(node, node.op().as<ops::GatherNBits>()->format);
  const Extent rows = table.layout().shape[0];
  const TensorView to = output_view(node);
  TensorView indices = input_view(node, 0);
  const size_t depth_axis = add_axis(indices, to.shape.back(), 0);

  Writer writer("gather_blocks");
  const Position at = writer.spread(Walk(to));
  const Index row = load_index(writer, indices, at, rows);
  writer.store(to, at, {table.load(writer, row, at.coordinate(depth_axis))});
  return {.launches = {writer.finish()}, .fault = index_fault({rows})};
}

}  // namespace

const Family kBlockGather{
    is_one_of<ops::GatherNBits>, [](const ir::Node& node) { return type_refusal(node, is_arithmetic); },
    [](const ir::Node& node) { return sole_candidate("gather_blocks", node, make_block_gather); }};

}  // namespace graphopt::gpu::codegen
