#include "cpu/ops/conv/paired_gemm.h"

#include <algorithm>

#include "cpu/microkernels/f32/strassen.h"
#include "cpu/ops/common/task_division.h"
#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/ops/conv/weight_scales.h"
#include "cpu/select/selector.h"

// An implicit GEMM on the paired microkernel, with or without Strassen: its cost and its tasks. A thread
// packs a band of A once, and a task multiplies that by a few panels.

namespace graphopt::cpu {
namespace {

constexpr size_t kPanelsPerTask = 3;

/// How one set of sizes is divided. The blocks of the depth decide the rounding, so they follow from it
/// alone.
struct PairedDivision {
  PairedDivision(const Sliding& sizes, size_t panel_count, bool uses_strassen, double block_scale,
                 size_t threads)
      : sliding(with_most_rows(sizes)),
        halves(uses_strassen ? 2 : 1),
        tile{halves * paired::tile().rows, halves * paired::tile().most_chunks},
        chunks(sizes.input.channels * sizes.taps() / gemm::kChunk),
        block_chunks(round_up(divide_up(chunks, divide_up(chunks, tile.most_chunks)), halves)),
        blocks(divide_up(chunks, block_chunks)),
        panels(divide_up(panel_count, halves)),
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
    // Strassen has seven operands for four quadrants. They come from beyond the L2 cache, which slows its
    // loop.
    const double operands = halves == 2 ? 7.0 / 4 : 1;
    const double per_term = product_of(operands, halves == 2 ? 1.05 : 1, paired::kVectors, tile.rows,
                                       core.has_idle_adders ? 0.84 : 1.05);
    const size_t all_bands = sliding.output.count * bands;
    const double all_tiles = product_of(sliding.output.count, tiles);
    const double depth = product_of(chunks, gemm::kChunk);
    const double packings = product_of(std::min(divide_up(threads, all_bands), groups));
    Work work{
        .fma_cycles =
            product_of(all_tiles, panels,
                       depth * per_term + product_of(blocks, halves == 2 ? 10 : 1, kPerBlockOfTile)) +
            product_of(all_bands, panels, depth, halves == 2 ? 3 : 1, kPerRowOfB) +
            product_of(operands, packings, all_tiles,
                       product_of(tile.rows, chunks, kPerChunkOfA) + product_of(halves, blocks, kPerHeader)),
        .dram_bytes = product_of(paired::kVectors, halves, panels, core.lanes, depth, sizeof(float))};
    if (work.dram_bytes > product_of(cache_block_floats(1), sizeof(float)))
      work.llc_bytes = product_of(all_bands - 1, work.dram_bytes);
    if (is_padded(sliding))
      work.fma_cycles +=
          4 * product_of(all_bands, band_source(sliding, height()).image_floats()) / product_of(core.lanes);
    return work;
  }

  Sliding sliding;
  size_t halves;  ///< For Strassen, a tile, a block and a panel each stand for two.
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
        block_floats_((uses_strassen() ? strassen::packed_floats : paired::packed_floats)(
            division.most_rows, division.block_chunks)),
        sum_floats_(paired::kVectors * division.most_rows * gemm.panels().lanes) {}

  size_t scratch_floats() const {
    return tables_.padded_floats() + division_.blocks * block_floats_ +
           division_.halves * (kPanelsPerTask * sum_floats_ + room_floats());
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
    float* const rooms = all_sums + kPanelsPerTask * division_.halves * sum_floats_;
    const size_t pitch = round_up(pixels.size(), division_.tile.rows) * gemm_.panels().lanes;

    const Share units(division_.panels, division_.groups, task.index % division_.groups);
    const Share panels(units.begin * division_.halves, units.end * division_.halves);
    const size_t last_panel = gemm_.panels().list.size() - 1;
    for (size_t chunk = 0; chunk < division_.chunks;
         chunk += division_.block_chunks, packed += block_floats_) {
      const size_t chunks = std::min(division_.block_chunks, division_.chunks - chunk);
      const size_t depth = chunk * gemm::kChunk;
      const size_t end = depth + chunks * gemm::kChunk;
      const gemm::MatrixA a{whole.data, whole.rows, whole.columns.subspan(chunk, chunks), true};
      if (is_new)
        (uses_strassen() ? strassen::pack_a : paired::pack_a)(a, scales_.of_depth().from(depth), packed);
      const bool is_last = chunk + chunks == division_.chunks;
      for (size_t first = panels.begin; first < panels.end; first += division_.halves) {
        strassen::Blocks blocks;
        std::array<gemm::Result, 2> results;
        std::array<const gemm::Result*, 2> finished{};
        for (size_t half = 0; half < division_.halves; ++half) {
          // An odd panel is its own partner.
          const size_t i = std::min(first + half, last_panel);
          const Panel& panel = gemm_.panels().list[i];
          const size_t lanes = gemm_.panels().lanes;
          const size_t width = panel.vectors * lanes;
          float* sums = all_sums + (first + half - panels.begin) * sum_floats_;
          const paired::Start bias{gemm_.epilogue().biases() + panel.first_filter, 0, width - lanes};
          blocks[half] = {.a = a,
                          .packed_a = packed,
                          .of_depth = scales_.of_depth().from(depth),
                          .b = {gemm_.weights(i, {depth, end}, rooms + half * room_floats()), panel.vectors},
                          .of_columns = scales_.of_panel(i),
                          .start = chunk == 0 ? bias : paired::Start{sums, lanes, pitch},
                          .sums = sums,
                          .next_b = static_cast<const float*>(
                              is_last ? gemm_.address(std::min(i + panels.size(), last_panel), 0)
                                      : gemm_.address(i, end))};
          if (!is_last || i != first + half) continue;
          results[half] = gemm_.result_at(
              call, output, {image, pixels.begin, panel.part, panel.first_filter, panel.vectors});
          finished[half] = &results[half];
        }
        uses_strassen() ? strassen::multiply(blocks, finished) : paired::multiply(blocks[0], finished[0]);
      }
    }
  }

 private:
  size_t room_floats() const { return gemm_.room_floats(division_.block_chunks * gemm::kChunk); }
  bool uses_strassen() const { return division_.halves == 2; }

  const ImplicitGemm& gemm_;
  const WeightScales& scales_;
  PairedDivision division_;
  ImplicitGemmBand tables_;
  size_t block_floats_;
  size_t sum_floats_;
};

class PairedGemmKernel final : public target::Kernel {
 public:
  PairedGemmKernel(std::unique_ptr<ImplicitGemm> gemm, WeightScales scales, bool uses_strassen,
                   KernelPtr for_few_rows, const KernelContext& context)
      : gemm_(std::move(gemm)),
        scales_(std::move(scales)),
        uses_strassen_(uses_strassen),
        for_few_rows_(std::move(for_few_rows)),
        block_scale_(context.block_scale),
        threads_(context.workers.threads()) {
    info_ = gemm_->convolution().kernel_info(gemm_->kernel_name(uses_strassen ? "strassen" : "paired"));
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t fewest_rows = uses_strassen_ ? 112 : 40;  // That repay the packing of B.
    const Convolution& convolution = gemm_->convolution();
    const std::optional<Sliding> sliding = convolution.sliding_for(operands);
    if (!sliding) return std::nullopt;
    if (for_few_rows_ && sliding->output.pixels() < fewest_rows) {
      std::optional<BoundKernel> simpler = for_few_rows_->bind(operands);
      if (simpler && !simpler->delegate) simpler->delegate = for_few_rows_;
      return simpler;
    }
    const PairedDivision division(*sliding, gemm_->panels().list.size(), uses_strassen_, block_scale_,
                                  threads_);
    PairedTasks tasks(*gemm_, scales_, division);
    const size_t bytes = tasks.scratch_floats() * sizeof(float);
    BoundKernel bound =
        Phase{division.tasks(), microseconds(division.work(1) += convolution.common_work(*sliding), 1, 1),
              bytes, std::move(tasks)};
    const Images& output = sliding->output;
    bound.multiply_adds = product_of(3.0 / 4, uses_strassen_ ? 7.0 / 8 : 1, output.count, output.pixels(),
                                     output.channels, division.chunks, gemm::kChunk);
    return bound;
  }

 private:
  std::unique_ptr<ImplicitGemm> gemm_;
  WeightScales scales_;
  bool uses_strassen_;
  std::shared_ptr<const target::Kernel> for_few_rows_;  // Null unless the sizes are free.
  double block_scale_;
  size_t threads_;
};

template <bool kUsesStrassen>
std::optional<LayoutOffer> offer_paired_gemm(const Node& node, Layout region, const KernelContext& context) {
  const auto problem = as_implicit_gemm(node, region);
  // A row of zeros gives exact zeros, but whole numbers need not stay whole.
  if (!problem || !problem->can_be_paired() || problem->input.block % gemm::kChunk != 0 ||
      node.exactness == ir::Exactness::Full)
    return std::nullopt;
  if (kUsesStrassen && problem->input.channels * problem->taps() % (2 * gemm::kChunk) != 0)
    return std::nullopt;
  const size_t threads = context.workers.threads();
  const size_t panels = divide_up(problem->output.channels, paired::kVectors * processor().lanes);
  const PairedDivision division(*problem, panels, kUsesStrassen, context.block_scale, threads);
  return problem->offer(
      node, region,
      microseconds(division.work(threads) += problem->common_work(*problem), division.tasks(), threads));
}

template <bool kUsesStrassen>
KernelPtr make_paired_gemm_kernel(const Node& node, const KernelContext& context) {
  return make_paired_gemm(*as_implicit_gemm(node, node.output()->type().layout()), kUsesStrassen,
                          node.has_free_sizes(), context);
}

}  // namespace

const KernelDef kPairedGemm{.algorithm = "paired",
                            .offer = offer_paired_gemm<false>,
                            .make = make_paired_gemm_kernel<false>,
                            .has_blocks = true,
                            .takes_free_sizes = true};

const KernelDef kStrassen{.algorithm = "strassen",
                          .offer = offer_paired_gemm<true>,
                          .make = make_paired_gemm_kernel<true>,
                          .has_blocks = true,
                          .takes_free_sizes = true};

KernelPtr make_paired_gemm(Convolution convolution, bool uses_strassen, bool has_free_sizes,
                           const KernelContext& context) {
  convolution.is_paired = true;
  auto gemm = std::make_unique<ImplicitGemm>(convolution, context.block_scale, context.workers.threads());
  gemm->prepack(context.workers);
  WeightScales scales(*gemm, context.workers);
  if (!scales.suit_pairing()) return make_implicit_gemm(convolution, context);
  KernelPtr simpler;
  if (has_free_sizes) {
    simpler = uses_strassen ? make_paired_gemm(convolution, false, true, context)
                            : make_implicit_gemm(convolution, context);
    simpler->label((uses_strassen ? kPairedGemm : kImplicitGemm).algorithm, Selection().reason);
  }
  return std::make_unique<PairedGemmKernel>(std::move(gemm), std::move(scales), uses_strassen,
                                            std::move(simpler), context);
}

}  // namespace graphopt::cpu
