#include "cpu/ops/conv/panels.h"

#include <algorithm>

#include "cpu/microkernels/f32/paired_gemm.h"
#include "cpu/microkernels/narrow/int8_gemm.h"
#include "cpu/ops/common/task_division.h"
#include "cpu/ops/common/tasks.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

bool is_next_column(uint32_t before, uint32_t offset) { return offset == before + 1; }

bool is_next_column(const ColumnPattern::Place& before, const ColumnPattern::Place& place) {
  return place.plane == before.plane && place.row == before.row && place.offset == before.offset + 1;
}

/// If the columns come in chunks of neighbours, keeps the first of each.
template <class Column>
bool reduce_to_chunks(std::vector<Column>& columns) {
  if (columns.size() % gemm::kChunk != 0) return false;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (i % gemm::kChunk > 0 && !is_next_column(columns[i - 1], columns[i])) return false;
  }
  const size_t chunks = columns.size() / gemm::kChunk;
  for (size_t i = 0; i < chunks; ++i) columns[i] = columns[i * gemm::kChunk];
  columns.resize(chunks);
  columns.shrink_to_fit();
  return true;
}

/// Where the paired GEMM may be chosen, the plain one takes its panels, so that a model's plans share their
/// weights.
size_t widest_panel(const Convolution& convolution) {
  constexpr size_t kFewestFilters = 128;
  if (convolution.blocks) return narrow::kMostInt8Vectors;
  const bool may_be_paired = processor().has_idle_adders && convolution.can_be_paired() &&
                             convolution.output.channels >= kFewestFilters;
  return convolution.is_paired || may_be_paired ? paired::kVectors : gemm::registers().panel_vectors;
}

}  // namespace

std::vector<Panel> cut_into_panels(const Convolution& convolution, size_t threads) {
  const gemm::Registers registers = gemm::registers();
  const auto channels_of = [&](size_t vector) {
    return convolution.channels_of(vector * registers.lanes, registers.lanes);
  };
  std::vector<Panel> panels;
  const auto cut = [&](size_t first_filter, size_t vectors, ChannelRange channels, size_t part) {
    size_t count = divide_up(vectors, widest_panel(convolution));
    // A panel of one vector would be bound by its loads.
    if (threads > kFewThreads && 2 * round_up(count, threads) <= vectors) count = round_up(count, threads);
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
    : offsets(std::move(singles)), is_chunked(reduce_to_chunks(offsets)) {}

Columns Columns::in_a_row(size_t first, size_t count) {
  Columns columns;
  columns.is_chunked = count % gemm::kChunk == 0;
  columns.offsets.resize(count / columns.per_offset());
  for (size_t i = 0; i < columns.offsets.size(); ++i) columns.offsets[i] = first + i * columns.per_offset();
  return columns;
}

size_t Columns::per_offset() const { return is_chunked ? gemm::kChunk : 1; }

ColumnPattern::ColumnPattern(std::vector<Place> singles)
    : places_(std::move(singles)), is_chunked_(reduce_to_chunks(places_)) {}

Columns ColumnPattern::with_steps(size_t plane_step, size_t row_step) const {
  Columns columns;
  columns.offsets.resize(places_.size());
  std::ranges::transform(places_, columns.offsets.begin(), [&](const Place& place) {
    return static_cast<uint32_t>(place.plane * plane_step + place.row * row_step + place.offset);
  });
  // In a narrow image, neighbours may also lie in different rows.
  columns.is_chunked = is_chunked_ || reduce_to_chunks(columns.offsets);
  return columns;
}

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
