#include <algorithm>
#include <array>
#include <cstdlib>

#include "gpu/codegen/gemm.h"

// A work-group computes one tile of the result, and each of its work-items 4 x 4 of that in registers. The
// operands pass through local memory in slices of the depth; while one slice is multiplied, the next is on
// its way from global memory. The sums pass through local memory too, so the epilogue is written once and
// runs in the output's own order.

namespace graphopt::gpu::codegen {
namespace {

constexpr int64_t kSliceDepth = 16;
constexpr int64_t kFloatBytes = sizeof(float);

/// A slice of A or B in local memory: for each step of the depth, one value for each row or column of the
/// tile.
struct Slice {
  const Source& source;
  const Walk& side;  ///< The rows or the columns.
  int64_t width;
  Index first;     ///< The tile's first row or column.
  int64_t origin;  ///< In local memory.

  /// The padding keeps each step aligned, and spreads the depth over the banks.
  int64_t pitch() const { return width + kFloat4Lanes; }
  int64_t end() const { return origin + kSliceDepth * pitch(); }
  Index slot(const Index& step, const Index& place) const { return step * pitch() + place + origin; }
};

/// A value that waits in a register for its slot in local memory.
struct Delivery {
  std::string condition;
  Index slot;
  std::string value;
};

class TiledGemm {
 public:
  TiledGemm(const Gemm& gemm, Tile tile)
      : gemm_(gemm), tile_(tile), items_(tile.items()), writer_(gemm.label) {}

  Launch write() {
    const Extent across = parts_of(gemm_.columns.count(), tile_.columns);
    const Extent down = parts_of(gemm_.rows.count(), tile_.rows);
    writer_.set_grid(gemm_.batch.count() * down * across, items_);
    matrix_ = Position().with(group() / (down * across), gemm_.batch);
    const Slice a{gemm_.a, gemm_.rows, tile_.rows,
                  writer_.let("first_row", group() / across % down * tile_.rows), 0};
    const Slice b{gemm_.b, gemm_.columns, tile_.columns,
                  writer_.let("first_column", group() % across * tile_.columns), a.end()};
    memory_ = writer_.shared("float", "memory", tile_.local_bytes() / kFloatBytes);
    row_ = writer_.let("row", item() / (tile_.columns / kFloat4Lanes) * kFloat4Lanes);
    column_ = writer_.let("column", item() % (tile_.columns / kFloat4Lanes) * kFloat4Lanes);
    for (std::string& sum : sums_) sum = writer_.variable("float4", "sum", "quad(0, 0, 0, 0)");

    // One more round than there are slices: the first only fetches, and the last fetches zeros.
    writer_.loop(0, gemm_.depth.count() + kSliceDepth, kSliceDepth, [&](const Index& depth) {
      std::vector<Delivery> deliveries;
      fetch(a, depth, deliveries);
      fetch(b, depth, deliveries);
      writer_.when(text("{} > 0", depth), [&] { multiply(a, b); });
      writer_.line("BARRIER();");
      for (const Delivery& delivery : deliveries)
        writer_.when(delivery.condition,
                     [&] { writer_.line("{}[{}] = {};", memory_, delivery.slot, delivery.value); });
      writer_.line("BARRIER();");
    });
    finish(a, b);
    return writer_.finish();
  }

 private:
  std::string float4_at(const Index& slot) const {
    return text("*(LOCAL float4*)({} + ({}))", memory_, slot);
  }

  /// The condition that a row or a column exists, where the last tile is not full.
  static std::string exists(const Slice& slice, const Index& place) {
    return slice.side.count().is_multiple_of(slice.width) ? ""
                                                          : below(slice.first + place, slice.side.count());
  }

  /// Neighbouring work-items take neighbours in memory, four at a time where they can.
  void fetch(const Slice& slice, const Index& depth, std::vector<Delivery>& deliveries) {
    const Extents& strides = slice.source.view.strides;
    const bool along_depth =
        std::abs(gemm_.depth.first_stride(strides)) <= std::abs(slice.side.first_stride(strides));
    const int64_t lanes =
        (along_depth ? gemm_.depth : slice.side).moves_as_float4(slice.source) ? kFloat4Lanes : 1;
    const int64_t run = (along_depth ? kSliceDepth : slice.width) / lanes;
    const int64_t loads = kSliceDepth * slice.width / lanes;
    const std::string has_load = loads < items_ ? below(item(), loads) : "";
    for (int64_t done = 0; done < loads; done += items_) {
      const Index fast = item() % run * lanes;
      const Index slow = item() / run + done / run;
      const Index& step = along_depth ? fast : slow;
      const Index& place = along_depth ? slow : fast;
      const Position at =
          matrix_.with(writer_.let("line", slice.first + place), slice.side, along_depth ? 1 : lanes)
              .with(depth + step, gemm_.depth, along_depth ? lanes : 1)
              .provided(all_of({has_load, exists(slice, place), below(depth + step, gemm_.depth.count())}));
      const Values values = writer_.load(slice.source, at);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const Index slot = along_depth ? slice.slot(step + lane, place) : slice.slot(step, place + lane);
        deliveries.push_back({has_load, slot, values[lane]});
      }
    }
  }

  void multiply(const Slice& a, const Slice& b) {
    writer_.line("#pragma unroll");
    writer_.loop(0, kSliceDepth, 1, [&](const Index& step) {
      const std::string from_a = writer_.define("float4", "a", float4_at(a.slot(step, row_)));
      const std::string from_b = writer_.define("float4", "b", float4_at(b.slot(step, column_)));
      for (int64_t row = 0; row < kFloat4Lanes; ++row)
        writer_.line("{0} = add_product({0}, {1}.{2}, {3});", sums_[row], from_a, "xyzw"[row], from_b);
    });
  }

  void finish(const Slice& a, const Slice& b) {
    for (int64_t row = 0; row < kFloat4Lanes; ++row)
      writer_.line("{} = {};", float4_at((row_ + row) * b.pitch() + column_), sums_[row]);
    writer_.line("BARRIER();");
    const bool along_rows = gemm_.rows.first_stride(gemm_.epilogue.output().strides) == 1;
    writer_.loop(item(), tile_.rows * tile_.columns, items_, [&](const Index& cell) {
      const Index row = along_rows ? cell % tile_.rows : cell / tile_.columns;
      const Index column = along_rows ? cell / tile_.rows : cell % tile_.columns;
      writer_.when(all_of({exists(a, row), exists(b, column)}), [&] {
        const Position at = matrix_.with(a.first + row, a.side).with(b.first + column, b.side);
        gemm_.epilogue.write(
            writer_, at, {writer_.define("float", "sum", text("{}[{}]", memory_, row * b.pitch() + column))});
      });
    });
  }

  const Gemm& gemm_;
  Tile tile_;
  int64_t items_;
  Writer writer_;

  Position matrix_;
  std::string memory_;
  Index row_;  // This work-item's first, within the tile.
  Index column_;
  std::array<std::string, kFloat4Lanes> sums_;
};

}  // namespace

int64_t Tile::items() const { return rows * columns / (kFloat4Lanes * kFloat4Lanes); }

// The two slices, and then the sums in their place.
int64_t Tile::local_bytes() const {
  const int64_t slices = kSliceDepth * (rows + columns + 2 * kFloat4Lanes);
  return std::max(slices, rows * (columns + kFloat4Lanes)) * kFloatBytes;
}

Launch tiled_launch(const Gemm& gemm, Tile tile) { return TiledGemm(gemm, tile).write(); }

}  // namespace graphopt::gpu::codegen
