#include "cpu/ops/conv/panels.h"

#include <algorithm>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/tasks.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

bool come_in_chunks(const std::vector<uint32_t>& offsets) {
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (i % gemm::kChunk > 0 && offsets[i] != offsets[i - 1] + 1) return false;
  }
  return offsets.size() % gemm::kChunk == 0;
}

}  // namespace

std::vector<Panel> cut_into_panels(const Convolution& convolution) {
  const gemm::Registers registers = gemm::registers();
  const auto channels_of = [&](size_t vector) {
    return convolution.channels_of(vector * registers.lanes, registers.lanes);
  };
  std::vector<Panel> panels;
  const auto cut = [&](size_t first_filter, size_t vectors, ChannelRange channels, size_t part) {
    const size_t count = divide_up(vectors, registers.panel_vectors);
    for (size_t i = 0; i < count; ++i) {
      panels.push_back({first_filter, vectors / count + (i < vectors % count ? 1 : 0), channels, part});
      first_filter += panels.back().vectors * registers.lanes;
    }
  };
  for (size_t part = 0, first = 0; part < convolution.parts.size(); first += convolution.parts[part++])
    cut(first, divide_up(convolution.parts[part], registers.lanes), channels_of(0), part);
  if (!panels.empty()) return panels;

  const size_t all = divide_up(convolution.output.channels, registers.lanes);
  for (size_t first = 0, end = 0; first < all; first = end) {
    const ChannelRange channels = channels_of(first);
    if (convolution.groups == 1) end = all;
    while (end < all && channels_of(end) == channels) ++end;
    cut(first * registers.lanes, end - first, channels, 0);
  }
  return panels;
}

Columns::Columns(std::vector<uint32_t> singles)
    : offsets(std::move(singles)), is_chunked(come_in_chunks(offsets)) {
  const size_t count = offsets.size() / per_offset();
  for (size_t i = 0; i < count; ++i) offsets[i] = offsets[i * per_offset()];
  offsets.resize(count);
  offsets.shrink_to_fit();
}

Columns Columns::in_a_row(size_t first, size_t count) {
  Columns columns;
  columns.is_chunked = count % gemm::kChunk == 0;
  columns.offsets.resize(count / columns.per_offset());
  for (size_t i = 0; i < columns.offsets.size(); ++i) columns.offsets[i] = first + i * columns.per_offset();
  return columns;
}

size_t Columns::per_offset() const { return is_chunked ? gemm::kChunk : 1; }

double gemm_fma_cycles(size_t rows, size_t vectors, size_t depth) {
  constexpr double kLatency = 8;  // Of an FMA instruction, in FMA cycles.
  constexpr double kFmaCyclesPerCall = 150;
  constexpr double kFmaCyclesPerTile = 30;
  const size_t tiles = divide_up(rows, gemm::registers().tile_rows(vectors));
  const double height = product_of(rows) / product_of(tiles);
  const double sums = height * product_of(vectors);
  const double loads = height + product_of(vectors);
  return kFmaCyclesPerCall + product_of(tiles) * (product_of(depth) * std::max({sums, loads, kLatency}) +
                                                  kFmaCyclesPerTile + 3 * sums);
}

}  // namespace graphopt::cpu
