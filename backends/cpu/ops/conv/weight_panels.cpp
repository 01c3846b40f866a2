#include "cpu/ops/conv/weight_panels.h"

#include <algorithm>

#include "base/format.h"
#include "base/rounding.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/copied_blocks.h"
#include "platform/weight_memory.h"

namespace graphopt::cpu {

bool is_too_long_a_sum(const ir::Dim& terms) {
  return terms.is_static() && static_cast<size_t>(terms.value()) > kLongestSum;
}

RowMajorA::RowMajorA(size_t most_rows, size_t row_step, Columns columns)
    : rows_(most_rows), columns_(std::move(columns)) {
  for (size_t i = 0; i < most_rows; ++i) rows_[i] = i * row_step;
}

WeightPanels::WeightPanels(const Extents& extents)
    : extents_(extents),
      lanes_(gemm::registers().lanes),
      vectors_(divide_up(extents.columns, lanes_)),
      panels_(divide_up(vectors_, gemm::registers().panel_vectors)) {
  for (size_t panel = 0; panel <= panels_; ++panel) first_vectors_.push_back(vectors_ * panel / panels_);
}

ir::CopiedBlock WeightPanels::block_of(size_t item, size_t tap) const {
  const size_t matrix = item % extents_.matrices;
  const size_t panel = item / extents_.matrices % panels_;
  const size_t set = item / extents_.matrices / panels_;
  const Share columns = columns_of({panel, panel + 1});
  const size_t width = round_up(columns.size(), lanes_);
  return {.rows = extents_.channels,
          .columns = columns.size(),
          .packed = offset_of(set, panel, matrix) + tap * extents_.channels * width,
          .packed_row_step = width,
          .plain = ((set * extents_.matrices + matrix) * extents_.columns + columns.begin) * depth() + tap,
          .plain_row_step = extents_.taps,
          .plain_column_step = depth()};
}

void WeightPanels::pack(const float* plain, float* packed, Share items) const {
  const auto step = [](size_t floats) { return static_cast<int64_t>(floats); };
  for (size_t item = items.begin; item < items.end; ++item) {
    for (size_t tap = 0; tap < extents_.taps; ++tap) {
      const ir::CopiedBlock block = block_of(item, tap);
      float* to = packed + block.packed;
      if (block.columns < block.packed_row_step) std::fill_n(to, block.rows * block.packed_row_step, 0.0F);
      copy_matrix({plain + block.plain, step(block.plain_row_step), step(block.plain_column_step)},
                  {to, step(block.packed_row_step), 1}, block.rows, block.columns);
    }
  }
}

std::shared_ptr<const std::byte> WeightPanels::prepack(const ir::Constant& weights, Workers workers) const {
  const std::string key =
      text("weight panels:{}:{}:{}:{}:{}", lanes_, panels_, extents_.sets, extents_.matrices, extents_.taps);
  return weights.prepacked(key, [&](const Tensor& plain) {
    const std::shared_ptr<std::byte> packed = allocate_weight_bytes(bytes());
    workers.split(items(), 1, [&](size_t begin, size_t end) {
      pack(plain.data<float>(), reinterpret_cast<float*>(packed.get()), {begin, end});
    });
    const auto blocks = [*this] {
      std::vector<ir::CopiedBlock> all;
      for (size_t item = 0; item < items(); ++item) {
        for (size_t tap = 0; tap < extents_.taps; ++tap) all.push_back(block_of(item, tap));
      }
      return all;
    };
    const auto unpack = [blocks, packed, shape = plain.shape()] {
      return copy_back(blocks(), packed.get(), shape);
    };
    return ir::PrepackedWeight{packed, bytes(), unpack, blocks};
  });
}

Phase WeightPanels::packing(size_t input, size_t scratch_offset, int threads) const {
  return split(items(), streaming_microseconds(4 * bytes()), threads,
               [*this, input, scratch_offset](const KernelCall& call, size_t begin, size_t end) {
                 pack(call.input<float>(input), reinterpret_cast<float*>(call.scratch + scratch_offset),
                      {begin, end});
               });
}

}  // namespace graphopt::cpu
