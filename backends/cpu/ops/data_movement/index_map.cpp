#include "ops/data_movement/index_map.h"

#include <algorithm>
#include <cstring>

#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "tensor/sizes.h"

// One kernel for Transpose, Slice, Split, Gather, Expand, Tile, Pad and nearest Resize, driven by their index
// maps.

namespace graphopt::cpu {
namespace {

using ir::Ints;
using ops::IndexMap;
using ops::SourceAxis;

/// One map for each output, if they are known before the run.
std::optional<std::vector<IndexMap>> index_maps(const Node& node) {
  const auto* op = dynamic_cast<const ops::DataMovementOp*>(&node.op());
  const auto parameters = op != nullptr ? ops::known_parameters(node) : std::nullopt;
  if (!parameters) return std::nullopt;
  std::vector<IndexMap> maps;
  for (const ir::Value* output : node.outputs()) {
    auto map = op->index_map(node.input(0)->type().shape(), ir::Inputs(*parameters), maps.size(),
                             output->type().shape());
    if (!map) return std::nullopt;
    maps.push_back(*std::move(map));
  }
  return maps;
}

/// The same map between physical axes. Nothing unless each axis keeps its place, and blocks stay whole.
std::optional<IndexMap> in_layout(IndexMap map, Layout layout) {
  if (layout == Layout::Plain) return map;
  for (size_t axis = 0; axis < map.size(); ++axis) {
    if (map[axis].axis != axis) return std::nullopt;
    map[axis].axis = physical_axis(axis, map.size(), layout);
  }
  if (layout == Layout::ChannelsLast) {
    std::ranges::sort(map, {}, &SourceAxis::axis);
    return map;
  }
  const int64_t block = block_size(layout);
  const Ints channels = std::exchange(map[1].positions, {});
  for (int64_t i = 0; i < std::ssize(channels); ++i) {
    if (i % block == 0) map[1].positions.push_back(channels[i] / block);
    if (channels[i] != map[1].positions.back() * block + i % block) return std::nullopt;
  }
  map.push_back({map.size(), ops::first_integers(block)});
  return map;
}

/// One output as a series of equal runs, each of which is contiguous in the input too.
class RunCopy {
 public:
  RunCopy(const IndexMap& map, const ir::Type& input, const Tensor& fill)
      : run_bytes_(bit_width(input.element()) / 8) {
    const Ints strides = ops::strides_of(input.physical_shape());
    for (const SourceAxis& source : map) {
      const size_t stride = source.axis == SourceAxis::kNew ? 0 : strides[source.axis] * run_bytes_;
      std::vector<size_t>& offsets = axes_.emplace_back();
      for (const int64_t position : source.positions)
        offsets.push_back(position == SourceAxis::kFill ? kFill : position * stride);
    }
    constexpr size_t kLongEnough = 4096;  // Longer runs copy no faster, and give fewer tasks.
    while (!axes_.empty() && run_bytes_ < kLongEnough && has_no_gaps(axes_.back(), run_bytes_)) {
      start_ += axes_.back().front();
      run_bytes_ *= axes_.back().size();
      axes_.pop_back();
    }
    if (axes_.empty()) axes_.push_back({0});
    for (size_t axis = axes_.size(); axis-- > 0; runs_ *= axes_[axis].size()) {
      is_one_piece_ &= has_no_gaps(axes_[axis], runs_ * run_bytes_);
      if (std::ranges::count(axes_[axis], kFill) > 0) filled_run_.resize(run_bytes_);
    }
    for (size_t byte = 0; fill && byte < filled_run_.size(); byte += fill.byte_size())
      std::memcpy(&filled_run_[byte], fill.raw_data(), fill.byte_size());
  }

  /// Where the output starts in the input, if it lies there in one piece.
  std::optional<size_t> offset_as_one_piece() const {
    return is_one_piece_ ? std::optional(*row_offset(0) + axes_.back()[0]) : std::nullopt;
  }

  void run(const std::byte* input, std::byte* output, Workers workers) const {
    if (is_one_piece_ && output == input + *offset_as_one_piece()) return;
    const std::vector<size_t>& innermost = axes_.back();
    workers.split(
        runs_, divide_up(kElementsPerThread * sizeof(float), run_bytes_), [&](size_t run, size_t end) {
          while (run < end) {
            const size_t first = run % innermost.size();
            const size_t count = std::min(end - run, innermost.size() - first);
            const auto row = row_offset(run / innermost.size());
            copy(row ? input + *row : nullptr, {&innermost[first], count}, output + run * run_bytes_);
            run += count;
          }
        });
  }

 private:
  static constexpr size_t kFill = SIZE_MAX;

  static bool has_no_gaps(const std::vector<size_t>& offsets, size_t step) {
    return std::ranges::count(offsets, kFill) == 0 &&
           std::ranges::adjacent_find(offsets, [&](size_t a, size_t b) { return b != a + step; }) ==
               offsets.end();
  }

  /// Nothing for a row that is all padding.
  std::optional<size_t> row_offset(size_t row) const {
    size_t offset = start_;
    for (size_t axis = axes_.size() - 1; axis-- > 0; row /= axes_[axis].size()) {
      const size_t step = axes_[axis][row % axes_[axis].size()];
      if (step == kFill) return std::nullopt;
      offset += step;
    }
    return offset;
  }

  void copy(const std::byte* row, std::span<const size_t> offsets, std::byte* to) const {
    // With a constant size, memcpy becomes a few moves.
    const auto copy_runs = [&](auto bytes) {
      if (const std::byte* filled = filled_run_.empty() ? nullptr : filled_run_.data()) {
        for (size_t i = 0; i < offsets.size(); ++i)
          std::memcpy(to + i * bytes, row == nullptr || offsets[i] == kFill ? filled : row + offsets[i],
                      bytes);
      } else {
        for (size_t i = 0; i < offsets.size(); ++i) std::memcpy(to + i * bytes, row + offsets[i], bytes);
      }
    };
    switch (run_bytes_) {
      case 1:
        return copy_runs(std::integral_constant<size_t, 1>());
      case 4:
        return copy_runs(std::integral_constant<size_t, 4>());
      case 32:
        return copy_runs(std::integral_constant<size_t, 32>());
      case 64:
        return copy_runs(std::integral_constant<size_t, 64>());
      default:
        return copy_runs(run_bytes_);
    }
  }

  size_t run_bytes_;
  size_t runs_ = 1;
  size_t start_ = 0;
  bool is_one_piece_ = true;
  std::vector<std::vector<size_t>> axes_;  // Byte offsets into the input, outermost axis first.
  std::vector<std::byte> filled_run_;      // Empty unless there is padding.
};

class IndexMapKernel final : public target::OpaqueKernel {
 public:
  IndexMapKernel(const Node& node, Workers workers) : workers_(workers) {
    info_.name = "copy:mapped";
    const ir::Type& input = node.input(0)->type();
    const std::vector<IndexMap> maps = *index_maps(node);
    const Tensor fill = static_cast<const ops::DataMovementOp&>(node.op()).fill_value(
        ir::Inputs(*ops::known_parameters(node)));
    for (const IndexMap& map : maps) copies_.emplace_back(*in_layout(map, input.layout()), input, fill);
    for (const RunCopy& copy : copies_) {
      if (const auto offset = copy.offset_as_one_piece())
        info_.output_offsets.emplace_back(static_cast<int64_t>(*offset));
    }
    if (info_.output_offsets.size() < copies_.size()) info_.output_offsets.clear();
  }

  void run(const KernelCall& call) const override {
    for (size_t i = 0; i < copies_.size(); ++i) copies_[i].run(call.inputs[0], call.outputs[i], workers_);
  }

 private:
  Workers workers_;
  std::vector<RunCopy> copies_;
};

std::optional<LayoutOffer> offer_index_map(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  const auto maps = index_maps(node);
  if (!maps) return std::nullopt;
  const ir::Type& input = node.input(0)->type();
  for (size_t i = 0; region != Layout::Plain && i < maps->size(); ++i) {
    const ir::Type& output = node.output(i)->type();
    const bool fits =
        output.rank() == input.rank() && fills_layout(input, region) && fills_layout(output, region);
    if (!fits || !in_layout((*maps)[i], region)) return std::nullopt;
  }
  return offer_through(node, region);
}

}  // namespace

const KernelDef kIndexMap{.offer = offer_index_map, .make = construct<IndexMapKernel>};

}  // namespace graphopt::cpu
