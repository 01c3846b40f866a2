#include "cpu/ops/conv/paired_gemm.h"

#include <algorithm>

#include "cpu/ops/common/task_division.h"
#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/ops/conv/weight_scales.h"
#include "cpu/select/selector.h"

// An implicit GEMM on the paired microkernel: its cost and its tasks. A thread packs a band of A once, and a
// task multiplies that by a few panels.

namespace graphopt::cpu {
namespace {

/// How one set of sizes is divided. The blocks of the depth decide the rounding, so they follow from it
/// alone.
struct PairedDivision {
  static constexpr size_t kPanelsPerTask = 3;

  PairedDivision(const Sliding& sizes, size_t panel_count, double block_scale, size_t threads)
      : sliding(with_most_rows(sizes)),
        tile(paired::tile()),
        chunks(sizes.input.channels * sizes.taps() / gemm::kChunk),
        block_chunks(divide_up(chunks, divide_up(chunks, tile.most_chunks))),
        blocks(divide_up(chunks, block_chunks)),
        panels(panel_count),
        tiles(divide_up(sliding.output.pixels(), tile.rows)) {
    // Each band packs all of B, so it is never short, even if it must leave the cache.
    constexpr size_t kFewestRows = 200;
    constexpr size_t kMostBandFloats = size_t{1} << 20;
    const size_t depth = chunks * gemm::kChunk;
    const size_t rows =
        std::max(cache_block_floats(block_scale) / depth,
                 std::min(static_cast<size_t>(block_scale * kFewestRows), kMostBandFloats / depth));
    bands = divide_up(tiles, divide_up(rows + 1, tile.rows));
    // Threads that share a band each pack all of it.
    if (sliding.output.count == 1 && (sliding.output.pixels() > sizes.output.channels || panels < threads))
      bands = std::min(round_up(bands, threads), tiles);
    most_rows = divide_up(tiles, bands) * tile.rows;
    groups = divide_up(panels, kPanelsPerTask);
    if (sliding.output.count * bands % threads != 0) groups = std::min(round_up(groups, threads), panels);
    // A band that fits the cache is better multiplied by one whole panel after the other.
    if (most_rows * depth <= 2 * cache_block_floats(1)) groups = panels;
  }

  size_t tasks() const { return sliding.output.count * bands * groups; }

  Share pixels_of(size_t band) const {
    const Share share(tiles, bands, band);
    return {share.begin * tile.rows, std::min(share.end * tile.rows, sliding.output.pixels())};
  }

  /// The most rows of the output that a band touches.
  size_t height() const {
    const Images& output = sliding.output;
    return std::min(divide_up(most_rows + output.width - 1, output.width), output.height);
  }

  Work work(size_t threads) const {
    // In FMA cycles.
    constexpr double kPerBlockOfTile = 70;
    constexpr double kPerRowOfB = 7;
    constexpr double kPerChunkOfA = 9;
    constexpr double kPerHeader = 120;
    const Processor core = processor();
    const double per_term = product_of(paired::kVectors, tile.rows, core.has_idle_adders ? 0.84 : 1.05);
    const size_t all_bands = sliding.output.count * bands;
    const double all_tiles = product_of(sliding.output.count, tiles);
    const double depth = product_of(chunks, gemm::kChunk);
    const double packings = product_of(std::min(divide_up(threads, all_bands), groups));
    Work work{.fma_cycles =
                  product_of(all_tiles, panels, depth * per_term + product_of(blocks, kPerBlockOfTile)) +
                  product_of(all_bands, panels, depth, kPerRowOfB) +
                  product_of(packings, all_tiles,
                             product_of(tile.rows, chunks, kPerChunkOfA) + product_of(blocks, kPerHeader)),
              .dram_bytes = product_of(paired::kVectors, panels, core.lanes, depth, sizeof(float))};
    if (work.dram_bytes > product_of(cache_block_floats(1), sizeof(float)))
      work.llc_bytes = product_of(all_bands - 1, work.dram_bytes);
    if (is_padded(sliding))
      work.fma_cycles +=
          4 * product_of(all_bands, band_source(sliding, height()).image_floats()) / product_of(core.lanes);
    return work;
  }

  Sliding sliding;
  paired::Tile tile;
  size_t chunks;
  size_t block_chunks;
  size_t blocks;
  size_t panels;
  size_t tiles;  ///< In each image,
  size_t bands;  ///< and so are these.
  size_t most_rows;
  size_t groups;  ///< Of panels.
};

/// A thread's scratch memory holds the padded band, the packed blocks of A, and the sums of each panel.
class PairedTasks {
 public:
  PairedTasks(const ImplicitGemm& gemm, const WeightScales& scales, const PairedDivision& division)
      : gemm_(gemm),
        scales_(scales),
        division_(division),
        tables_(gemm, division.sliding, division.height()),
        block_floats_(paired::packed_floats(division.most_rows, division.block_chunks)),
        sum_floats_(paired::kVectors * division.most_rows * gemm.panels().lanes) {}

  size_t scratch_floats() const {
    return tables_.padded_floats() + division_.blocks * block_floats_ +
           PairedDivision::kPanelsPerTask * sum_floats_;
  }

  void operator()(const KernelCall& call, const Task& task) const {
    const Images& input = division_.sliding.input;
    const Images& output = division_.sliding.output;
    const size_t number = task.index / division_.groups;
    const size_t image = number / division_.bands;
    const Share pixels = division_.pixels_of(number % division_.bands);
    const Share rows(pixels.begin / output.width, divide_up(pixels.end, output.width));
    const bool is_new = task.starts_run_of(division_.groups);
    auto* scratch = task.scratch_as<float>();
    const float* band =
        tables_.band(call.input<float>(0) + image * input.image_floats(), rows, scratch, is_new);
    const size_t above = rows.begin * output.width;
    const gemm::MatrixA whole = tables_.matrix(band, {pixels.begin - above, pixels.end - above}, 0);
    float* packed = scratch + tables_.padded_floats();
    float* const all_sums = packed + division_.blocks * block_floats_;
    const size_t lanes = gemm_.panels().lanes;
    const size_t pitch = round_up(pixels.size(), division_.tile.rows) * lanes;

    const Share panels(division_.panels, division_.groups, task.index % division_.groups);
    for (size_t chunk = 0; chunk < division_.chunks;
         chunk += division_.block_chunks, packed += block_floats_) {
      const size_t chunks = std::min(division_.block_chunks, division_.chunks - chunk);
      const size_t depth = chunk * gemm::kChunk;
      const gemm::MatrixA a{whole.data, whole.rows, whole.columns.subspan(chunk, chunks), true};
      if (is_new) paired::pack_a(a, scales_.of_depth().from(depth), packed);
      const bool is_last = chunk + chunks == division_.chunks;
      for (size_t i = panels.begin; i < panels.end; ++i) {
        const Panel& panel = gemm_.panels().list[i];
        float* sums = all_sums + (i - panels.begin) * sum_floats_;
        const paired::Start bias{gemm_.epilogue().biases() + panel.first_filter, 0,
                                 (panel.vectors - 1) * lanes};
        const paired::Block block{
            .a = a,
            .packed_a = packed,
            .of_depth = scales_.of_depth().from(depth),
            .b = {gemm_.weights(i) + depth * panel.vectors * lanes, panel.vectors},
            .of_columns = scales_.of_panel(i),
            .start = chunk == 0 ? bias : paired::Start{sums, lanes, pitch},
            .sums = sums,
            .next_b = gemm_.weights(is_last ? std::min(i + panels.size(), division_.panels - 1) : i) +
                      (is_last ? 0 : (depth + chunks * gemm::kChunk) * panel.vectors * lanes)};
        if (!is_last) {
          paired::multiply(block, nullptr);
          continue;
        }
        const gemm::Result result = gemm_.result_at(
            call, output, {image, pixels.begin, panel.part, panel.first_filter, panel.vectors});
        paired::multiply(block, &result);
      }
    }
  }

 private:
  const ImplicitGemm& gemm_;
  const WeightScales& scales_;
  PairedDivision division_;
  ImplicitGemmBand tables_;
  size_t block_floats_;
  size_t sum_floats_;
};

class PairedGemmKernel final : public target::Kernel {
 public:
  PairedGemmKernel(std::unique_ptr<ImplicitGemm> gemm, WeightScales scales, KernelPtr for_few_rows,
                   const KernelContext& context)
      : gemm_(std::move(gemm)),
        scales_(std::move(scales)),
        for_few_rows_(std::move(for_few_rows)),
        block_scale_(context.block_scale),
        threads_(context.workers.threads()) {
    info_ = gemm_->convolution().kernel_info("vector:paired");
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kProductsPerTerm = 0.75;
    constexpr size_t kFewestRows = 40;  // That repay the packing of B.
    const Convolution& convolution = gemm_->convolution();
    const std::optional<Sliding> sliding = convolution.sliding_for(operands);
    if (!sliding) return std::nullopt;
    if (for_few_rows_ && sliding->output.pixels() < kFewestRows) {
      std::optional<BoundKernel> plain = for_few_rows_->bind(operands);
      if (plain) plain->delegate = for_few_rows_;
      return plain;
    }
    const PairedDivision division(*sliding, gemm_->panels().list.size(), block_scale_, threads_);
    PairedTasks tasks(*gemm_, scales_, division);
    const size_t bytes = tasks.scratch_floats() * sizeof(float);
    BoundKernel bound =
        Phase{division.tasks(), microseconds(division.work(1) += convolution.common_work(*sliding), 1, 1),
              bytes, std::move(tasks)};
    const Images& output = sliding->output;
    bound.multiply_adds = product_of(kProductsPerTerm, output.count, output.pixels(), output.channels,
                                     division.chunks, gemm::kChunk);
    return bound;
  }

 private:
  std::unique_ptr<ImplicitGemm> gemm_;
  WeightScales scales_;
  std::shared_ptr<const target::Kernel> for_few_rows_;  // Null unless the sizes are free.
  double block_scale_;
  size_t threads_;
};

std::optional<LayoutOffer> offer_paired_gemm(const Node& node, Layout region, const KernelContext& context) {
  const auto problem = as_implicit_gemm(node, region);
  // A row of zeros gives exact zeros, but whole numbers need not stay whole.
  if (!problem || !problem->can_be_paired() || problem->input.block % gemm::kChunk != 0 ||
      node.exactness == ir::Exactness::Full)
    return std::nullopt;
  const size_t threads = context.workers.threads();
  const size_t panels = divide_up(problem->output.channels, paired::kVectors * processor().lanes);
  const PairedDivision division(*problem, panels, context.block_scale, threads);
  return problem->offer(
      node, region,
      microseconds(division.work(threads) += problem->common_work(*problem), division.tasks(), threads));
}

KernelPtr make_paired_gemm_kernel(const Node& node, const KernelContext& context) {
  return make_paired_gemm(*as_implicit_gemm(node, node.output()->type().layout()), node.has_free_sizes(),
                          context);
}

}  // namespace

const KernelDef kPairedGemm{.algorithm = "paired",
                            .offer = offer_paired_gemm,
                            .make = make_paired_gemm_kernel,
                            .has_blocks = true,
                            .takes_free_sizes = true};

KernelPtr make_paired_gemm(Convolution convolution, bool has_free_sizes, const KernelContext& context) {
  convolution.is_paired = true;
  auto gemm = std::make_unique<ImplicitGemm>(convolution, context.block_scale, context.workers.threads());
  gemm->prepack(context.workers);
  WeightScales scales(*gemm, context.workers);
  if (!scales.suit_pairing()) return make_implicit_gemm(convolution, context);
  KernelPtr plain = has_free_sizes ? make_implicit_gemm(convolution, context) : nullptr;
  if (plain) plain->label(kImplicitGemm.algorithm, Selection().reason);
  return std::make_unique<PairedGemmKernel>(std::move(gemm), std::move(scales), std::move(plain), context);
}

}  // namespace graphopt::cpu
