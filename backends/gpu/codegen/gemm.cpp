#include "gpu/codegen/gemm.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "gpu/codegen/family.h"
#include "gpu/codegen/group_limits.h"
#include "gpu/codegen/row_reducer.h"
#include "ir/fused.h"
#include "ops/quantization/quantized.h"

// The choice among three ways to compute a GEMM: in tiles, with several work-items for each result, or
// with one work-item for each.

namespace graphopt::gpu::codegen {
namespace {

constexpr Tile kTiles[] = {{64, 64}, {128, 32}, {32, 128}, {128, 16}, {32, 32}};

/// Added where the limits rule some of those out.
constexpr Tile kSmallTiles[] = {{64, 32}, {32, 64}, {64, 16}, {32, 16}, {16, 32}};

constexpr size_t kCandidates = 3;

/// With fewer rows or columns than this, a tile is mostly empty.
constexpr int64_t kNarrowest = 8;

/// A deeper sum is worth sharing out, if there are few of them.
constexpr int64_t kShallow = 64;
constexpr int64_t kFewResults = 16384;

/// A guess at the time, in multiply-adds: whole tiles, their loads, and no gain from leaving cores idle.
double cost_of(const Gemm& gemm, Tile tile) {
  constexpr int64_t kCores = 32;
  constexpr int64_t kLoadCost = 16;
  const Extent groups = gemm.batch.count() * parts_of(gemm.rows.count(), tile.rows) *
                        parts_of(gemm.columns.count(), tile.columns);
  return static_cast<double>(std::max(groups.ceiling(), kCores) *
                             (tile.rows * tile.columns + kLoadCost * (tile.rows + tile.columns)));
}

std::vector<Tile> allowed_tiles() {
  const auto is_allowed = [](Tile tile) {
    return tile.items() <= max_group_size() && tile.local_bytes() <= max_local_bytes();
  };
  std::vector<Tile> tiles;
  std::ranges::copy_if(kTiles, std::back_inserter(tiles), is_allowed);
  if (tiles.size() < std::size(kTiles))
    std::ranges::copy_if(kSmallTiles, std::back_inserter(tiles), is_allowed);
  return tiles;
}

/// Depthwise convolutions and other GEMMs in which little can be reused.
Launch direct_launch(const Gemm& gemm) {
  Writer writer(gemm.label);
  const Position at = writer.spread(Walk(gemm.epilogue.output()), gemm.epilogue.lanes({gemm.a, gemm.b}));
  const Values sums = writer.floats("sum", at.lanes(), "0");
  writer.for_each(at, gemm.depth, [&](const Position& term) {
    const Values a = writer.load(gemm.a, term);
    const Values b = writer.load(gemm.b, term);
    for (size_t lane = 0; lane < sums.size(); ++lane)
      writer.line("{} += {} * {};", sums[lane], a[lane], b[lane]);
  });
  gemm.epilogue.write(writer, at, sums);
  return writer.finish();
}

/// A matrix times a vector, whose time is that of reading the matrix.
Launch reducing_launch(const Gemm& gemm) {
  const Source& matrix = gemm.rows.count().ceiling() > gemm.columns.count().ceiling() ? gemm.a : gemm.b;
  Writer writer(gemm.label);
  const RowReducer reducer(
      writer, {Walk(gemm.epilogue.output()), gemm.depth, gemm.depth.first_stride(matrix.view.strides) == 1});
  const std::string sum = reducer.sum([&](const Position& term) {
    const std::string a = writer.load_one(gemm.a, term);
    return text("{} * {}", a, writer.load_one(gemm.b, term));
  });
  reducer.for_leader([&] { gemm.epilogue.write(writer, reducer.row(), {sum}); });
  return writer.finish();
}

}  // namespace

std::string gemm_refusal(const ir::Node& node) {
  if (std::string reason = real_refusal(node); !reason.empty() && !ir::main_op(node.op()).is<ops::ByteConv>())
    return reason;
  return main_type(node).same_dims(node.output()->type()) ? Epilogue::refusal(node)
                                                          : "its epilogue enlarges the result";
}

std::vector<Candidate> gemm_candidates(Gemm gemm) {
  const auto shared = std::make_shared<const Gemm>(std::move(gemm));
  std::vector<Candidate> candidates;
  const auto offer = [&](std::string_view name, auto launch) {
    candidates.push_back(
        {text("generated:{}:{}", shared->label, name), [=] { return LaunchSequence{{launch(*shared)}}; }});
  };

  if (min(shared->rows.count(), shared->columns.count()).ceiling() < kNarrowest) {
    const bool is_deep = shared->depth.count().ceiling() > kShallow;
    const bool prefers_reducing = is_deep && Walk(shared->epilogue.output()).count().ceiling() <= kFewResults;
    if (prefers_reducing) offer("teams", reducing_launch);
    offer("direct", direct_launch);
    if (is_deep && !prefers_reducing) offer("teams", reducing_launch);
    if (!is_deep) return candidates;
  }

  std::vector<Tile> tiles = allowed_tiles();
  std::ranges::stable_sort(tiles, {}, [&](Tile tile) { return cost_of(*shared, tile); });
  tiles.resize(std::min(tiles.size(), kCandidates - candidates.size()));
  for (const Tile tile : tiles)
    offer(text("{}x{}", tile.rows, tile.columns),
          [tile](const Gemm& whole) { return tiled_launch(whole, tile); });
  return candidates;
}

}  // namespace graphopt::gpu::codegen
