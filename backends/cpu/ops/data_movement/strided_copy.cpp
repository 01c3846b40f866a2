#include "cpu/ops/data_movement/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <utility>

#include "cpu/microkernels/common/transpose.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

constexpr int64_t kCopyTileBytes = 8192;
constexpr int64_t kLongestUnitBytes = 64;

/// Each loop at least doubles the elements, whose count fits 64 bits.
constexpr size_t kMostCopyLoops = 64;

/// Fills each row with one unit.
template <class Count, class Size>
void repeat_units(const std::byte* __restrict from, std::byte* __restrict to, CopyLoop rows, Count count,
                  Size size) {
  for (int64_t row = 0; row < rows.extent; ++row) {
    for (size_t i = 0; i < count; ++i)
      copy_bytes(from + row * rows.from, to + row * rows.to + i * size, size);
  }
}

template <class Size>
void move_units(const std::byte* __restrict from, std::byte* __restrict to, CopyLoop outer, CopyLoop inner,
                Size size) {
  for (int64_t i = 0; i < outer.extent; ++i) {
    const std::byte* source = from + i * outer.from;
    std::byte* target = to + i * outer.to;
#pragma GCC unroll 4
    for (int64_t j = 0; j < inner.extent; ++j)
      copy_bytes(source + j * inner.from, target + j * inner.to, size);
  }
}

/// In the order of the output and with strides in bytes.
CopyLoops merged_loops(CopyLoops loops, int64_t element_bytes) {
  loops.erase(std::ranges::remove(loops, 1, &CopyLoop::extent).begin(), loops.end());
  std::ranges::sort(loops, std::greater(), &CopyLoop::to);
  CopyLoops merged;
  for (const CopyLoop& given : loops) {
    CopyLoop loop{given.extent, given.from * element_bytes, given.to * element_bytes};
    if (!merged.empty() && merged.back().from == loop.from * loop.extent &&
        merged.back().to == loop.to * loop.extent) {
      loop.extent *= merged.back().extent;
      merged.pop_back();
    }
    merged.push_back(loop);
  }
  return merged;
}

}  // namespace

StridedCopy::StridedCopy(CopyLoops loops, size_t element_bytes)
    : unit_(static_cast<int64_t>(element_bytes)), outer_(merged_loops(std::move(loops), unit_)) {
  const auto take_innermost = [&] {
    if (outer_.empty()) return CopyLoop{1, unit_, unit_};
    const CopyLoop loop = outer_.back();
    outer_.pop_back();
    return loop;
  };
  const auto has_whole_rows = [&] { return columns_.from == unit_ && columns_.to == unit_; };
  columns_ = take_innermost();
  if (has_whole_rows() && columns_.extent * unit_ <= kLongestUnitBytes) {
    unit_ *= columns_.extent;
    columns_ = take_innermost();
  }

  // Where the columns cut across the input's cache lines, a tile's rows follow those.
  const auto along = std::ranges::min_element(
      outer_, {}, [](const CopyLoop& loop) { return loop.from > 0 ? loop.from : INT64_MAX; });
  const bool is_crossing = along != outer_.end() && along->from > 0 && along->from < columns_.from;
  if (is_crossing) std::rotate(along, along + 1, outer_.end());
  rows_ = take_innermost();

  if (has_whole_rows()) {
    method_ = Method::Rows;
  } else if (is_crossing && rows_.from == unit_ && columns_.to == unit_ &&
             unit_ == static_cast<int64_t>(element_bytes) && element_bytes <= sizeof(float)) {
    method_ = Method::Transposition;
  }
  choose_tiles(is_crossing);
}

void StridedCopy::choose_tiles(bool is_crossing) {
  constexpr int64_t kCrossingBytes = 128;
  constexpr int64_t kWholeVectors = 32;
  const int64_t units = kCopyTileBytes / unit_;
  const int64_t least_rows = is_crossing ? std::min(rows_.extent, divide_up(kCrossingBytes, unit_)) : 1;
  const auto fitted = [&](int64_t extent, int64_t room) {
    return std::min(extent, room > kWholeVectors ? round_up(room, kWholeVectors) : room);
  };
  tile_columns_ = fitted(columns_.extent, units / least_rows);
  tile_rows_ = fitted(rows_.extent, std::max(least_rows, units / tile_columns_));
  outer_.push_back({divide_up(rows_.extent, tile_rows_), tile_rows_ * rows_.from, tile_rows_ * rows_.to});
  outer_.push_back({divide_up(columns_.extent, tile_columns_), tile_columns_ * columns_.from,
                    tile_columns_ * columns_.to});
  for (const CopyLoop& loop : outer_) tiles_ *= loop.extent;
}

double StridedCopy::microseconds() const {
  constexpr double kUnitsPerMicrosecond = 3000;
  constexpr double kTilesPerMicrosecond = 100;
  size_t units = rows_.extent * columns_.extent;
  for (size_t i = 0; i + 2 < outer_.size(); ++i) units *= outer_[i].extent;
  const double moves = method_ == Method::Units ? product_of(units) / kUnitsPerMicrosecond : 0;
  return std::max(streaming_microseconds(2 * units * unit_), moves) +
         product_of(tiles_) / kTilesPerMicrosecond;
}

void StridedCopy::run(const std::byte* from, std::byte* to, size_t begin, size_t end) const {
  if (from == to) return;
  const size_t depth = outer_.size();
  std::array<int64_t, kMostCopyLoops> counters;
  auto rest = static_cast<int64_t>(begin);
  for (size_t i = depth; i-- > 0; rest /= outer_[i].extent) {
    counters[i] = rest % outer_[i].extent;
    from += counters[i] * outer_[i].from;
    to += counters[i] * outer_[i].to;
  }
  for (size_t tile = begin; tile < end; ++tile) {
    copy_tile(from, to,
              {std::min(tile_rows_, rows_.extent - counters[depth - 2] * tile_rows_), rows_.from, rows_.to},
              {std::min(tile_columns_, columns_.extent - counters[depth - 1] * tile_columns_), columns_.from,
               columns_.to});
    for (size_t i = depth; i-- > 0;) {
      const CopyLoop& loop = outer_[i];
      const int64_t steps = counters[i] + 1 < loop.extent ? 1 : -counters[i];
      counters[i] += steps;
      from += steps * loop.from;
      to += steps * loop.to;
      if (steps == 1) break;
    }
  }
}

void StridedCopy::copy_tile(const std::byte* from, std::byte* to, CopyLoop rows, CopyLoop columns) const {
  switch (method_) {
    case Method::Rows:
      for (int64_t row = 0; row < rows.extent; ++row)
        std::memcpy(to + row * rows.to, from + row * rows.from, columns.extent * unit_);
      return;
    case Method::Units:
      return copy_units(from, to, rows, columns, unit_);
    case Method::Transposition:
      return transpose({from, columns.from / unit_, to, rows.to / unit_, rows.extent, columns.extent}, unit_);
  }
}

void StridedCopies::add(Origin from, Origin to, CopyLoops loops) {
  StridedCopy copy(std::move(loops), element_bytes_);
  const size_t end_tile = (parts_.empty() ? 0 : parts_.back().end_tile) + copy.tiles();
  parts_.push_back({from, to, std::move(copy), end_tile});
}

Phase StridedCopies::phase(int threads) && {
  double microseconds = 0;
  for (const Part& part : parts_) microseconds += part.copy.microseconds();
  const size_t tiles = parts_.back().end_tile;
  return split(
      tiles, microseconds, threads,
      [bytes = element_bytes_, parts = std::move(parts_)](const KernelCall& call, size_t tile, size_t end) {
        for (auto part = std::ranges::upper_bound(parts, tile, {}, &Part::end_tile); tile < end;
             tile = part++->end_tile) {
          const size_t first = part->end_tile - part->copy.tiles();
          part->copy.run(call.inputs[part->from.operand] + part->from.offset * bytes,
                         call.outputs[part->to.operand] + part->to.offset * bytes, tile - first,
                         std::min(end, part->end_tile) - first);
        }
      });
}

Phase copy_phase(const Operands& operands, int threads) {
  const size_t bytes = operands.output().byte_size();
  return split(bytes, streaming_microseconds(2 * bytes), threads,
               [](const KernelCall& call, size_t begin, size_t end) {
                 if (call.inputs[0] != call.outputs[0])
                   std::memcpy(call.outputs[0] + begin, call.inputs[0] + begin, end - begin);
               });
}

void copy_units(const std::byte* from, std::byte* to, CopyLoop rows, CopyLoop columns, size_t unit_bytes) {
  constexpr int64_t kShortRow = 8;
  constexpr size_t kNarrowUnit = 8;
  if (columns.from == columns.to && columns.to == static_cast<int64_t>(unit_bytes)) {
    unit_bytes *= columns.extent;
    columns = std::exchange(rows, {1, 0, 0});
  }
  const bool repeats = columns.from == 0 && columns.to == static_cast<int64_t>(unit_bytes);
  const bool goes_down = columns.extent < std::min(kShortRow, rows.extent) && unit_bytes <= kNarrowUnit;
  with_constant_size(unit_bytes, [&](auto size) {
    if (repeats && columns.extent == 2)
      return repeat_units(from, to, rows, std::integral_constant<size_t, 2>(), size);
    if (goes_down) return move_units(from, to, columns, rows, size);
    if (repeats) return repeat_units(from, to, rows, static_cast<size_t>(columns.extent), size);
    move_units(from, to, rows, columns, size);
  });
}

}  // namespace graphopt::cpu
