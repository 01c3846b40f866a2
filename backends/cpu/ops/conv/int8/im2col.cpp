#include <algorithm>
#include <cstring>

#include "cpu/ops/conv/int8/problem.h"
#include "cpu/ops/matmul/integer_gemm.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/quantization/integer_conv_matmul.h"
#include "platform/memory.h"

// ConvInteger and QLinearConv where nothing can be prepacked, or in three dimensions: the filters times a
// matrix of patches, of which each block gathers its own columns.

namespace graphopt::cpu {
namespace int8 {
namespace {

constexpr size_t kQLinearBiasInput = 8;

/// The patches of one group's channels: a row for each channel and tap, and a column for each result.
struct BytePatches {
  BytePatches(ops::WindowGeometry geometry, size_t group_channels)
      : axes(std::move(geometry)), channels(group_channels) {
    for (const ops::WindowAxis& axis : axes) {
      taps *= axis.kernel;
      input_pixels *= axis.input;
      pixels *= axis.output;
      are_the_input = are_the_input && axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
    }
  }

  void gather(const uint8_t* image, uint8_t padding, Share columns, uint8_t* to) const {
    const ops::WindowAxis& across = axes.back();
    const auto width = static_cast<size_t>(across.output);
    for (size_t first = columns.begin, count = 0; first < columns.end; first += count, to += count) {
      count = std::min(width - first % width, columns.end - first);
      for (size_t tap = 0; tap < taps; ++tap) {
        const std::optional<int64_t> row = input_row(first / width, tap / across.kernel);
        const int64_t x = position(across, first % width, tap % across.kernel);
        const auto results_before = [&](int64_t bound) {
          return std::min<size_t>(divide_up(std::max<int64_t>(bound - x, 0), across.stride), count);
        };
        const Share inside = row ? Share(results_before(0), results_before(across.input)) : Share(0, 0);
        const int64_t start =
            row.value_or(0) * across.input + x + static_cast<int64_t>(inside.begin) * across.stride;
        for (size_t channel = 0; channel < channels; ++channel) {
          uint8_t* line = to + (channel * taps + tap) * columns.size();
          if (inside.size() < count) std::memset(line, padding, count);
          if (inside.size() > 0)
            copy(image + channel * input_pixels + start, across.stride, inside.size(), line + inside.begin);
        }
      }
    }
  }

  static void copy(const uint8_t* from, size_t step, size_t count, uint8_t* to) {
    if (step == 1) return void(std::memcpy(to, from, count));
    for (size_t i = 0; i < count; ++i) to[i] = from[i * step];
  }

  static int64_t position(const ops::WindowAxis& axis, size_t result, size_t tap) {
    return static_cast<int64_t>(result) * axis.stride + static_cast<int64_t>(tap) * axis.dilation -
           axis.pad_before;
  }

  /// A row is counted over all axes but the last. Nothing in the padding.
  std::optional<int64_t> input_row(size_t result_row, size_t tap_row) const {
    int64_t row = 0;
    int64_t step = 1;
    for (size_t i = axes.size() - 1; i-- > 0;) {
      const ops::WindowAxis& axis = axes[i];
      const int64_t at = position(axis, result_row % axis.output, tap_row % axis.kernel);
      if (at < 0 || at >= axis.input) return std::nullopt;
      row += at * step;
      step *= axis.input;
      result_row /= axis.output;
      tap_row /= axis.kernel;
    }
    return row;
  }

  ops::WindowGeometry axes;
  size_t channels;
  size_t taps = 1;
  size_t input_pixels = 1;
  size_t pixels = 1;
  bool are_the_input = true;
};

class IntegerIm2ColKernel final : public target::Kernel {
 public:
  IntegerIm2ColKernel(const Node& node, Workers workers)
      : inputs_(*IntegerGemmInputs::of(node)),
        conv_(inputs_.is_requantized ? node.op().as<ops::QLinearConv>()->conv
                                     : node.op().as<ops::ConvInteger>()->conv),
        threads_(workers.threads()) {
    info_.name = "integer:im2col";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const FactorInputs& filters = inputs_.factors[1];
    const Shape input = operands.input(0).shape();
    const Shape weights = operands.input(filters.values).shape();
    const auto step_of = [&](std::optional<size_t> parameter) -> size_t {
      return parameter && operands.has(*parameter) && product(operands.input(*parameter).dims()) != 1 ? 1 : 0;
    };
    Sizes sizes{.patches = BytePatches(conv_.geometry(input, weights), weights[1]),
                .filters = static_cast<size_t>(weights[0] / conv_.group),
                .depth = static_cast<size_t>(ops::size_of(std::span(weights).subspan(1))),
                .zero_step = step_of(filters.zero_point),
                .scale_step = step_of(filters.scale),
                .bias_step = operands.has(kQLinearBiasInput) ? std::optional(step_of(kQLinearBiasInput))
                                                             : std::nullopt};
    if (!inputs_.takes_depth(sizes.depth)) return std::nullopt;
    const GemmBlocks blocks = integer_gemm_blocks(input[0] * conv_.group, sizes.filters, sizes.depth,
                                                  sizes.patches.pixels, threads_);
    if (!sizes.patches.are_the_input)
      sizes.patch_bytes = round_up(sizes.depth * blocks.most_columns(), kAlignment);
    return blocks.phase(sizes.patch_bytes + unpacked_scratch_bytes(blocks.most_rows(), sizes.depth),
                        [this, sizes](const KernelCall& call, const GemmBlock& block, std::byte* scratch) {
                          compute(sizes, call, block, scratch);
                        });
  }

 private:
  struct Sizes {
    BytePatches patches;
    size_t filters;  ///< Of a group.
    size_t depth;
    // From one filter's parameters to the next's.
    size_t zero_step;
    size_t scale_step;
    std::optional<size_t> bias_step;
    size_t patch_bytes = 0;
  };

  void compute(const Sizes& sizes, const KernelCall& call, const GemmBlock& block, std::byte* scratch) const {
    const auto& [matrix, rows, columns] = block;
    const BytePatches& patches = sizes.patches;
    const size_t filter = matrix % conv_.group * sizes.filters + rows.begin;
    UnpackedProduct product{
        .a = inputs_.factors[1].bind(call, filter * sizes.depth, sizes.depth),
        .b = inputs_.factors[0].bind(call, matrix * patches.channels * patches.input_pixels, patches.pixels),
        .rows = rows.size(),
        .depth = sizes.depth,
        .columns = columns.size(),
        .result_step = patches.pixels};
    product.a.zeros = PerLine<uint8_t>{product.a.zeros.data, sizes.zero_step}.from(filter);
    product.a.scales = PerLine<float>{product.a.scales.data, sizes.scale_step}.from(filter);
    if (patches.are_the_input) {
      product.b.data += columns.begin;
    } else {
      auto* gathered = reinterpret_cast<uint8_t*>(scratch);
      patches.gather(product.b.data, product.b.zeros[0], columns, gathered);
      product.b.data = gathered;
      product.b.row_step = columns.size();
    }
    inputs_.bind_result(call, (matrix * sizes.filters + rows.begin) * patches.pixels + columns.begin,
                        product);
    if (product.quantized && sizes.bias_step) {
      product.quantized->biases =
          PerLine<int32_t>{call.input<int32_t>(kQLinearBiasInput), *sizes.bias_step}.from(filter);
    }
    multiply_unpacked(product, scratch + sizes.patch_bytes);
  }

  IntegerGemmInputs inputs_;
  ops::Conv conv_;
  int threads_;
};

std::optional<LayoutOffer> offer_integer_im2col(const Node& node, Layout region,
                                                const KernelContext& /*context*/) {
  const auto inputs = region == Layout::Plain ? IntegerGemmInputs::of(node) : std::nullopt;
  if (!inputs || Problem::of(node, Layout::ChannelsLast)) return std::nullopt;
  const ir::Dims& weights = node.input(inputs->factors[1].values)->dims();
  const ir::Dim depth = product(weights.begin() + 1, weights.end());
  const ir::Value* bias = node.input(kQLinearBiasInput);
  const bool fits = weights.size() > 2 && (!depth.is_static() || inputs->takes_depth(depth.value())) &&
                    (bias == nullptr || bias->type().element() == ElementType::Int32);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace
}  // namespace int8

const KernelDef kIntegerIm2Col{.offer = int8::offer_integer_im2col,
                               .make = construct<int8::IntegerIm2ColKernel>,
                               .takes_free_sizes = true};

}  // namespace graphopt::cpu
