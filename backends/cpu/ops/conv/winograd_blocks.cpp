#include "cpu/ops/conv/winograd_blocks.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/task_division.h"
#include "platform/memory.h"

namespace graphopt::cpu::winograd {

Products::Products(const Convolution& convolution, size_t side) : lanes(processor().lanes) {
  const Tiling tiling{convolution, side};
  kinds = kinds_of_points(tiling);
  strips = cut_into_strips(convolution, tiling);
  span = tiling.along().span();
  points = tiling.points();
  input_vectors = divide_up(convolution.input.channels, lanes);
  phase_vectors = tiling.phases() * input_vectors;
  for (const Strip& strip : strips) {
    output_vectors += strip.vectors();
    strip_vectors = std::max(strip_vectors, strip.vectors());
    weight_floats += strip.vectors() * lanes * strip.first.channels.count * products_per_tile(kinds);
  }
}

Blocks::Blocks(const Products& products, size_t tiles, double block_scale, size_t threads)
    : products_(products), tiles_(tiles), threads_(threads) {
  // Each block reads all weights, so it is never very small, even if it must leave the cache.
  const size_t rows = gemm::registers().tile_rows(products.strips.front().first.vectors);
  const size_t vector_bytes = products.points * products.lanes * sizeof(float);
  const size_t tile_bytes = (products.phase_vectors + products.strip_vectors) * vector_bytes;
  const size_t weight_bytes = products.weight_floats * sizeof(float);
  const size_t cache = processor().l2_bytes;
  const size_t fewest = weight_bytes < cache / 2 ? 12 : weight_bytes < 4 * cache ? 20 : 36;
  const double fitting =
      block_scale * product_of(std::clamp<size_t>(cache / 2 / tile_bytes, fewest, 48)) / product_of(rows);
  count_ = divide_up(divide_up(tiles, rows), std::max<size_t>(std::lround(fitting), 1));
  granule_ = threads > kFewThreads ? 1 : rows;  // Whole register tiles of the GEMM are the fastest.
  if (count_ > 1 || products.strips.size() < 2 * threads)
    count_ = std::min(round_up(count_, threads), divide_up(tiles, granule_));
  if (count_ == 1) granule_ = 1;

  const double staged_bytes =
      product_of(tiles, products.phase_vectors + products.output_vectors, vector_bytes);
  is_staged_ = threads > kFewThreads && staged_bytes <= block_scale * product_of(threads, cache) &&
               staged_cost({}) < cost({});
  if (is_staged_) count_ = 1;
}

Share Blocks::tiles_of(size_t block) const {
  const Share share(divide_up(tiles_, granule_), count_, block);
  return {share.begin * granule_, std::min(share.end * granule_, tiles_)};
}

size_t Blocks::most_tiles() const { return divide_up(divide_up(tiles_, granule_), count_) * granule_; }

// An odd number of cache lines, so that a tile's points do not compete for one set.
size_t Blocks::point_step(size_t vectors) const {
  return (divide_up(vectors * most_tiles() * products_.lanes, kLineFloats) | 1) * kLineFloats;
}

double Blocks::transform_fma_cycles() const {
  const bool is_line = products_.points == products_.span;
  return product_of(tiles_, products_.points) * (is_line ? 6 : 5 + 0.3 * product_of(products_.span));
}

double Blocks::gemm_fma_cycles_in(size_t blocks) const {
  double fma_cycles = 0;
  for (const Strip& strip : products_.strips) {
    for (const PointKind& kind : products_.kinds) {
      fma_cycles += product_of(blocks, kind.count, strip.panels) *
                    gemm_fma_cycles(divide_up(tiles_, blocks), strip.first.vectors,
                                    kind.phases.size() * strip.first.channels.count);
    }
  }
  return fma_cycles;
}

Work Blocks::work() const {
  const size_t strips = products_.strips.size();
  const size_t repeats = std::min(divide_up(threads_, count_), strips);
  Work work{.fma_cycles = product_of(repeats * products_.phase_vectors + products_.output_vectors) *
                              transform_fma_cycles() +
                          gemm_fma_cycles_in(count_),
            .dram_bytes = product_of(products_.weight_floats, sizeof(float))};
  const double room = product_of(processor().l2_bytes) / 2;
  const double block_bytes = product_of(products_.points, point_step(products_.phase_vectors), sizeof(float));
  if (work.dram_bytes > room) work.llc_bytes += product_of(count_ - 1) * work.dram_bytes;
  if (block_bytes > room) work.llc_bytes += product_of(count_, strips + 1) * block_bytes;
  return work;
}

// What one stage writes, the next reads on other cores.
std::array<Work, 3> Blocks::work_of_stages() const {
  const double vector_bytes = product_of(tiles_, products_.points, products_.lanes, sizeof(float));
  const double inputs = product_of(products_.phase_vectors);
  const double outputs = product_of(products_.output_vectors);
  return {Work{.fma_cycles = inputs * transform_fma_cycles(), .llc_bytes = inputs * vector_bytes},
          Work{.fma_cycles = gemm_fma_cycles_in(1),
               .dram_bytes = product_of(products_.weight_floats, sizeof(float)),
               .llc_bytes = (inputs + outputs) * vector_bytes},
          Work{.fma_cycles = outputs * transform_fma_cycles(), .llc_bytes = outputs * vector_bytes}};
}

double Blocks::staged_cost(const Work& other) const {
  auto [inputs, gemms, outputs] = work_of_stages();
  return microseconds(inputs, products_.phase_vectors * tiles_, threads_) +
         microseconds(gemms, products_.points * products_.strips.size(), threads_) +
         microseconds(outputs += other, products_.output_vectors * tiles_, threads_);
}

double Blocks::cost(const Work& other) const {
  return is_staged_ ? staged_cost(other) : microseconds(work() += other, tasks(), threads_);
}

}  // namespace graphopt::cpu::winograd
