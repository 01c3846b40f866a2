#include "gpu/codegen/product.h"

#include <algorithm>
#include <memory>

#include "base/sizes.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/teams.h"
#include "ir/fused.h"
#include "ops/quantization/quantized.h"

// The choice among three ways to compute a product: in tiles, with a team of work-items for each result, or
// with one work-item for each.

namespace graphopt::gpu::codegen {
namespace {

constexpr Tile kTiles[] = {{64, 64}, {128, 32}, {32, 128}, {128, 16}, {32, 32}};
constexpr size_t kCandidates = 3;

/// With fewer rows or columns than this, a tile is mostly empty.
constexpr int64_t kNarrowest = 8;

/// A deeper sum is worth sharing out, if there are few of them.
constexpr int64_t kShallow = 64;
constexpr int64_t kFewResults = 16384;

/// A guess at the time, in multiply-adds: whole tiles, their loads, and no gain from leaving cores idle.
double cost_of(const Product& product, Tile tile) {
  constexpr int64_t kCores = 32;
  constexpr int64_t kLoadCost = 16;
  const int64_t groups = product.batch.count() * divide_up(product.rows.count(), tile.rows) *
                         divide_up(product.columns.count(), tile.columns);
  return static_cast<double>(std::max(groups, kCores) *
                             (tile.rows * tile.columns + kLoadCost * (tile.rows + tile.columns)));
}

/// Depthwise convolutions and other products in which little can be reused.
Launch direct_launch(const Product& product) {
  Writer writer(product.label);
  const Position at =
      writer.spread(Walk(product.chain.output()), product.chain.lanes({product.left, product.right}));
  const Values sums = writer.floats("sum", at.lanes(), "0");
  writer.for_each(at, product.depth, [&](const Position& term) {
    const Values left = writer.load(product.left, term);
    const Values right = writer.load(product.right, term);
    for (size_t lane = 0; lane < sums.size(); ++lane)
      writer.line("{} += {} * {};", sums[lane], left[lane], right[lane]);
  });
  product.chain.write(writer, at, sums);
  return writer.finish();
}

/// A matrix times a vector, whose time is that of reading the matrix.
Launch team_launch(const Product& product) {
  const Source& matrix = product.rows.count() > product.columns.count() ? product.left : product.right;
  Writer writer(product.label);
  const Teams teams(writer, {Walk(product.chain.output()), product.depth,
                             product.depth.first_stride(matrix.view.strides) == 1});
  const std::string sum = teams.sum([&](const Position& term) {
    const std::string left = writer.load_one(product.left, term);
    return text("{} * {}", left, writer.load_one(product.right, term));
  });
  teams.for_leader([&] { product.chain.write(writer, teams.row(), {sum}); });
  return writer.finish();
}

}  // namespace

std::string product_refusal(const ir::Node& node) {
  if (std::string reason = real_refusal(node); !reason.empty() && !ir::main_op(node.op()).is<ops::ByteConv>())
    return reason;
  return main_type(node).same_dims(node.output()->type()) ? Chain::refusal(node)
                                                          : "its epilogue enlarges the result";
}

std::vector<Candidate> product_candidates(Product product) {
  const auto shared = std::make_shared<const Product>(std::move(product));
  std::vector<Candidate> candidates;
  const auto offer = [&](std::string_view name, auto launch) {
    candidates.push_back(
        {text("generated:{}:{}", shared->label, name), [=] { return Recipe{{launch(*shared)}}; }});
  };

  if (std::min(shared->rows.count(), shared->columns.count()) < kNarrowest) {
    const bool is_deep = shared->depth.count() > kShallow;
    const bool prefers_teams = is_deep && Walk(shared->chain.output()).count() <= kFewResults;
    if (prefers_teams) offer("teams", team_launch);
    offer("direct", direct_launch);
    if (is_deep && !prefers_teams) offer("teams", team_launch);
    if (!is_deep) return candidates;
  }

  std::vector<Tile> tiles(std::begin(kTiles), std::end(kTiles));
  std::ranges::stable_sort(tiles, {}, [&](Tile tile) { return cost_of(*shared, tile); });
  tiles.resize(kCandidates - candidates.size());
  for (const Tile tile : tiles)
    offer(text("{}x{}", tile.rows, tile.columns),
          [tile](const Product& whole) { return tiled_launch(whole, tile); });
  return candidates;
}

}  // namespace graphopt::gpu::codegen
