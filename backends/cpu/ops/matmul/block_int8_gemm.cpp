#include <algorithm>

#include "cpu/microkernels/narrow/int8_gemm.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "ir/fused.h"

// MatMulNBits with 4-bit weights, where the model allows its activations to be rounded to int8.

namespace graphopt::cpu {
namespace {

class BlockInt8GemmKernel final : public target::Kernel {
 public:
  BlockInt8GemmKernel(const Node& node, Workers workers)
      : gemm_(*as_implicit_gemm(node, Layout::Plain), 1, workers.threads()),
        depth_(gemm_.convolution().input.channels),
        block_rows_(gemm_.convolution().blocks->format.block_size),
        row_bytes_(narrow::quantized_bytes(depth_, block_rows_)),
        threads_(workers.threads()) {
    gemm_.prepack(workers);
    info_ = gemm_.convolution().kernel_info("integer:blocks:int4");
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const std::optional<Sliding> sliding = gemm_.convolution().sliding_for(operands);
    if (!sliding) return std::nullopt;
    const Images output = sliding->output;
    const size_t rows = output.pixels();
    BoundKernel bound = split(rows, streaming_microseconds(2 * rows * depth_ * sizeof(float)), threads_,
                              [this](const KernelCall& call, size_t row, size_t end) {
                                for (; row < end; ++row)
                                  narrow::quantize_row(call.input<float>(0) + row * depth_, depth_,
                                                       block_rows_, call.scratch + row * row_bytes_);
                              });
    bound.scratch_bytes = rows * row_bytes_;

    // An item is one band of rows, which stays in the cache, times one panel.
    constexpr double kFmaCyclesPerTerm = 0.4;
    const size_t bands = std::min(divide_up(rows * row_bytes_, processor().l2_bytes / 2), rows);
    const size_t panels = gemm_.panels().list.size();
    const Work work{.fma_cycles = product_of(kFmaCyclesPerTerm, rows,
                                             gemm_.panels().weight_floats / gemm_.panels().lanes),
                    .dram_bytes = product_of(gemm_.narrow()->bytes())};
    bound.phases.push_back(
        split(bands * panels, microseconds(work, 1, 1), threads_,
              [=, this](const KernelCall& call, size_t item, size_t end) {
                for (; item < end; ++item) {
                  const Share band(rows, bands, item / panels);
                  const Panel& panel = gemm_.panels().list[item % panels];
                  narrow::multiply_quantized(
                      (*gemm_.narrow()) [item % panels],
                      { call.scratch + band.begin *row_bytes_, band.size(), depth_ },
                      gemm_.epilogue().biases() + panel.first_filter,
                      gemm_.result_at(call, output,
                                      {0, band.begin, panel.part, panel.first_filter, panel.vectors}));
                }
              }));
    return bound;
  }

 private:
  ImplicitGemm gemm_;
  size_t depth_;
  size_t block_rows_;
  size_t row_bytes_;
  int threads_;
};

std::optional<LayoutOffer> offer_block_int8_gemm(const Node& node, Layout region,
                                                 const KernelContext& /*context*/) {
  const auto* op = main_op(node.op()).as<ops::MatMulNBits>();
  if (op == nullptr || !op->may_quantize || op->format.bits != 4) return std::nullopt;
  const auto problem = as_implicit_gemm(node, region);
  return problem ? std::optional(problem->offer(node, region, 0)) : std::nullopt;
}

}  // namespace

const KernelDef kBlockInt8Gemm{
    .offer = offer_block_int8_gemm, .make = construct<BlockInt8GemmKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
