#include "cpu/ops/image/sampled_images.h"

#include <algorithm>

#include "base/rounding.h"
#include "cpu/microkernels/common/transpose.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/common/window.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

namespace graphopt::cpu {
namespace {

// Between scratch buffers three channels move as a vector of four, whose last lane is overwritten or unused.
constexpr size_t kColourChannels = 3;

void transpose_floats(const float* from, size_t from_step, float* to, size_t to_step, size_t rows,
                      size_t columns) {
  const auto size = [](size_t value) { return static_cast<int64_t>(value); };
  transpose({from, size(from_step), to, size(to_step), size(rows), size(columns)}, sizeof(float));
}

/// Gathering an element costs about as much as staging one.
bool is_worth_staging(const Images& input, double reads) {
  return input.block == 1 && input.channels >= kColourChannels &&
         reads > product_of(input.count, input.pixels());
}

}  // namespace

SampledImages::SampledImages(const Operands& operands, double reads)
    : input_(flat_images(operands.input(0))),
      output_(flat_images(operands.output())),
      reads_(reads),
      is_staged_(is_worth_staging(input_, reads)),
      source_(input_) {
  if (is_staged_) source_.block = std::min(input_.channels, kGroupChannels);
}

size_t SampledImages::groups() const { return divide_up(input_.channels, kGroupChannels); }

ChannelRange SampledImages::group(size_t index) const {
  return {index * kGroupChannels, std::min(kGroupChannels, input_.channels - index * kGroupChannels)};
}

double SampledImages::microseconds() const {
  constexpr double kLoadsPerMicrosecond = 1500;
  const size_t loads = is_planar() ? input_.channels : divide_up(input_.channels, processor().lanes);
  return reads_ * product_of(loads) / kLoadsPerMicrosecond +
         streaming_microseconds(2 * output_.count * output_.image_floats() * sizeof(float));
}

BoundKernel SampledImages::before(Phase sampling, int threads) const {
  if (!is_staged_) return sampling;
  static constexpr size_t kStagedPixels = 128;  // Their group fits the L1 cache.
  const size_t chunks = divide_up(input_.pixels(), kStagedPixels);
  const size_t bytes = source_.count * source_.image_floats() * sizeof(float);
  BoundKernel staging =
      split(input_.count * groups() * chunks, streaming_microseconds(4 * bytes), threads,
            [*this, chunks](const KernelCall& call, size_t begin, size_t end) {
              for (size_t i = begin; i < end; ++i) {
                const size_t image = i / chunks / groups();
                const ChannelRange channels = group(i / chunks % groups());
                const size_t pixel = i % chunks * kStagedPixels;
                transpose_floats(
                    call.input<float>(0) + input_.offset(image, channels.first, pixel), input_.pixels(),
                    reinterpret_cast<float*>(call.scratch) + source_.offset(image, channels.first, pixel),
                    source_.block, std::min(kStagedPixels, input_.pixels() - pixel), channels.count);
              }
            });
  staging.scratch_bytes = bytes + sizeof(float);
  return std::move(staging.then(std::move(sampling)));
}

void SampledImages::produce(const KernelCall& call, const Results& results, ChannelRange channels,
                            float* tile, absl::FunctionRef<void(const sampling::Channels&)> compute) const {
  const auto output_at = [&](size_t channel) {
    return call.output<float>() + output_.offset(results.image, channel, results.first_pixel);
  };
  if (output_.block == 1) {
    const bool is_widened = is_staged_ && source_.block == kColourChannels;
    compute({plane(call, results.source_image, channels.first), source_.block, tile, channels.count,
             channels.count + (is_widened ? 1 : 0)});
    return transpose_floats(tile, channels.count, output_at(channels.first), output_.pixels(), channels.count,
                            results.pixels);
  }
  for (size_t channel = channels.first; channel < channels.end(); channel += source_.block) {
    compute({plane(call, results.source_image, channel), source_.block, output_at(channel), output_.block,
             std::min(source_.block, channels.end() - channel)});
  }
}

size_t SampledImages::tile_bytes(size_t pixels) {
  return round_up(pixels * kGroupChannels * sizeof(float), kAlignment);
}

std::optional<LayoutOffer> offer_sampling(const Node& node, Layout region) {
  const ir::Type& image = node.input(0)->type();
  if (image.element() != ElementType::Float32 || node.input(1)->type().element() != ElementType::Float32 ||
      !fills_layout(image, region))
    return std::nullopt;
  // Staging is cheaper than reorders around the node, and so it stays plain unless its neighbours do not.
  const double written = traffic_cost(node.output()->type());
  return offer_through(node, region,
                       region == Layout::Plain ? written + std::min(traffic_cost(image), 4 * written) : 0);
}

}  // namespace graphopt::cpu
