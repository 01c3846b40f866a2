#include <algorithm>
#include <numeric>

#include "base/rounding.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/data_movement/identity.h"
#include "ops/data_movement/movement.h"

// Copies from one layout to another: a Reorder, and a Transpose that reads or writes a region's layout.

namespace graphopt::cpu {
namespace {

/// For each axis of the result, the input's.
std::vector<size_t> source_axes(const Node& node) {
  const size_t rank = node.input(0)->type().rank();
  if (const auto* transpose = node.op().as<ops::Transpose>()) return transpose->order(rank);
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), size_t{0});
  return order;
}

/// Calls visit(extent, from, to) for each loop of the copy. They leave out the channels of a padded block.
template <class Visit>
void for_each_loop(const Operands& operands, std::span<const size_t> order, const Visit& visit) {
  const AxisStrides from = input_strides(operands, 0);
  const AxisStrides to = dense_strides(operands.output());
  for (size_t axis = 0; axis < order.size(); ++axis) {
    const ir::Dim& extent = operands.input(0).dims()[order[axis]];
    const int64_t from_block = order[axis] == 1 ? block_size(operands.input(0).layout()) : 1;
    const int64_t to_block = axis == 1 ? block_size(operands.output().layout()) : 1;
    const int64_t block = std::max(from_block, to_block);
    if (block == 1) {
      visit(extent, from[order[axis]], to[axis]);
      continue;
    }
    visit(extent.floor_divide(block), from[order[axis]] * (block / from_block),
          to[axis] * (block / to_block));
    visit(block, from_block > 1 ? 1 : from[order[axis]], to_block > 1 ? 1 : to[axis]);
  }
}

int64_t widest_block(const Operands& operands) {
  return std::max(block_size(operands.input(0).layout()), block_size(operands.output().layout()));
}

bool has_whole_blocks(const ir::Type& type) {
  return block_size(type.layout()) == 1 || fills_layout(type, type.layout());
}

/// Whether each element provably stays at its address.
bool moves_nothing(const Node& node) {
  bool stays = has_whole_blocks(node.input(0)->type()) && has_whole_blocks(node.output()->type());
  for_each_loop(symbolic_operands(node), source_axes(node),
                [&](const ir::Dim& extent, const ir::Dim& from, const ir::Dim& to) {
                  stays = stays && (extent == 1 || from == to);
                });
  return stays;
}

/// Each image's channels after the last whole block, as a matrix with a row for each pixel.
struct LastBlock {
  LastBlock(const ir::Type& type, int64_t first_channel) {
    const AxisStrides strides = dense_strides(type);
    const int64_t block = block_size(type.layout());
    start = first_channel / block * strides[1].value();
    image_step = strides[0].value();
    pixel_step = strides[type.rank() - 1].value();
    channel_step = block > 1 ? 1 : strides[1].value();
  }

  template <class Float>
  Strided<Float> from(Float* tensor, int64_t image, int64_t pixel) const {
    return {tensor + start + image * image_step + pixel * pixel_step, pixel_step, channel_step};
  }

  int64_t start;
  int64_t image_step;
  int64_t pixel_step;
  int64_t channel_step;
};

Phase copy_padded_block(const Operands& operands, int threads) {
  constexpr int64_t kPixelsAtOnce = 256;  // Their zeros stay in cache until the channels are written.
  const ir::Dims& dims = operands.output().dims();
  const int64_t block = widest_block(operands);
  const int64_t channels = dims[1].value() % block;
  const int64_t pixels = product(dims.begin() + 2, dims.end()).value();
  const int64_t bands = divide_up(pixels, kPixelsAtOnce);
  const LastBlock input(operands.input(0), dims[1].value() - channels);
  const LastBlock output(operands.output(), dims[1].value() - channels);
  const bool pads = block_size(operands.output().layout()) > 1;
  return split(dims[0].value() * bands,
               streaming_microseconds(3 * sizeof(float) * dims[0].value() * pixels * block), threads,
               [=](const KernelCall& call, size_t begin, size_t end) {
                 for (auto band = static_cast<int64_t>(begin); band < static_cast<int64_t>(end); ++band) {
                   const int64_t pixel = band % bands * kPixelsAtOnce;
                   const int64_t count = std::min(kPixelsAtOnce, pixels - pixel);
                   const Strided<float> to = output.from(call.output<float>(), band / bands, pixel);
                   if (pads) std::fill_n(to.data, count * block, 0.0F);
                   copy_matrix(input.from(call.input<float>(0), band / bands, pixel), to, count, channels);
                 }
               });
}

class ReorderKernel final : public target::Kernel {
 public:
  ReorderKernel(const Node& node, Workers workers) : order_(source_axes(node)), threads_(workers.threads()) {
    info_.name = node.op().is<ops::Reorder>() ? "copy:reorder" : "copy:transpose";
    if (node.input(0)->type().layout() == Layout::Plain && has_whole_blocks(node.output()->type()))
      info_.strided_inputs = {0};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    CopyLoops loops;
    for_each_loop(operands, order_, [&](const ir::Dim& extent, const ir::Dim& from, const ir::Dim& to) {
      loops.push_back({extent.value(), from.value(), to.value()});
    });
    BoundKernel bound;
    if (std::ranges::count(loops, 0, &CopyLoop::extent) == 0) {
      StridedCopies copies(element_bytes(operands.output()));
      copies.add({}, {}, std::move(loops));
      bound.phases.push_back(std::move(copies).phase(threads_));
    }
    if (!has_whole_blocks(operands.input(0)) || !has_whole_blocks(operands.output()))
      bound.phases.push_back(copy_padded_block(operands, threads_));
    return bound;
  }

 private:
  std::vector<size_t> order_;
  int threads_;
};

KernelPtr make_reorder(const Node& node, const KernelContext& context) {
  return moves_nothing(node) ? target::make_view_kernel() : construct<ReorderKernel>(node, context);
}

std::optional<LayoutOffer> offer_reorder(const Node& node, Layout region, const KernelContext& /*context*/) {
  const Layout from = node.input(0)->type().layout();
  const Layout to = node.output()->type().layout();
  const int64_t block = std::max(block_size(from), block_size(to));
  const bool mixes_blocks = from != to && std::min(block_size(from), block_size(to)) > 1;
  if (region != region_of(node) || mixes_blocks ||
      (block > 1 && node.output()->type().element() != ElementType::Float32))
    return std::nullopt;
  return LayoutOffer{{from}, {to}};
}

std::optional<LayoutOffer> offer_transpose(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  const ir::Type& result = node.output()->type();
  if (!node.op().is<ops::Transpose>() || region == Layout::Plain ||
      result.element() != ElementType::Float32 || result.rank() < 2)
    return std::nullopt;
  const std::vector<size_t> order = source_axes(node);
  const size_t last = order.size() - 1;

  // The Transpose starts a region if it moves the last axis to the channels, or if it reads a view, which is
  // always plain. Otherwise it ends one, unless the channels stay in place.
  const Node* producer = node.input(0)->producer();
  const bool begins = order[1] == last || (producer != nullptr && producer->op().traits().view);
  const LayoutOffer offer{{begins ? Layout::Plain : region},
                          {begins || order[1] == 1 ? region : Layout::Plain}};
  return fills_layout(node.input(0)->type(), offer.inputs[0]) && fills_layout(result, offer.outputs[0])
             ? std::optional(offer)
             : std::nullopt;
}

}  // namespace

const KernelDef kReorder{.offer = offer_reorder, .make = make_reorder, .takes_free_sizes = true};
const KernelDef kTranspose{.offer = offer_transpose, .make = make_reorder, .takes_free_sizes = true};

}  // namespace graphopt::cpu
