#include "ops/normalization/group_norm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/rounding.h"
#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/ops/normalization/channel_planes.h"
#include "cpu/select/layouts.h"
#include "ops/elementwise/arithmetic.h"
#include "tensor/elements.h"

// Group and instance norms in any layout, in three steps: measure short segments, merge those of each group
// into coefficients for its channels, and rescale.

namespace graphopt::cpu {
namespace {

bool is_absent_or(const ir::Value* parameter, double number) {
  return parameter == nullptr ||
         (parameter->constant() && std::ranges::all_of(read_elements<double>(parameter->constant()->tensor()),
                                                       [=](double own) { return own == number; }));
}

/// An epilogue's leading factors and terms for each channel go into the coefficients. A loop applies the
/// rest.
struct GroupNormEpilogue {
  struct Folded {
    size_t input;
    bool multiplies;
  };

  static std::optional<GroupNormEpilogue> of(const Node& node) {
    auto steps = epilogue_steps(node);
    if (!steps) return std::nullopt;
    const ir::Dims& dims = node.output()->dims();
    ir::Dims column(dims.size(), 1);
    column[0] = dims[0];
    column[1] = dims[1];
    // An operand that is an image would have to be in the region's layout.
    for (const ir::Value* operand : node.inputs().subspan(main_inputs(node).size())) {
      if (operand != nullptr && !ops::broadcasts_into(operand->dims(), column)) return std::nullopt;
    }
    column[0] = 1;
    bool has_scale = !is_absent_or(node.input(1), 1);
    bool has_shift = !is_absent_or(main_input(node, 2), 0);
    GroupNormEpilogue epilogue;
    for (const ir::EpilogueStep& step : epilogue_of(node.op())) {
      if (!step.op->is<ops::Mul, ops::Add>()) break;
      // Where exactness decides, a step may only fill a place that is still empty.
      const bool multiplies = step.op->is<ops::Mul>();
      if (node.exactness == ir::Exactness::Full && (has_shift || (multiplies && has_scale))) break;
      (multiplies ? has_scale : has_shift) = true;
      const size_t input = step.first_input + 1 - step.running_input;
      const ir::Dims& own = node.input(input)->dims();
      if (!ops::broadcasts_into(own, column) || product(own) != dims[1]) break;
      epilogue.folded.push_back({input, multiplies});
    }
    steps->erase(steps->begin(), steps->begin() + std::ssize(epilogue.folded));
    if (!steps->empty()) epilogue.rest = PointwiseLoop::over({.is_result = true}, *std::move(steps));
    return epilogue;
  }

  std::vector<Folded> folded;
  std::optional<PointwiseLoop> rest;
};

/// How images are measured: as rows, each of which is a channel, or in the plain layout a whole group.
struct GroupSegments {
  GroupSegments(const ChannelPlanes& all, size_t groups)
      : planes(all), group_channels(all.channels / groups) {
    constexpr size_t kCachedFloats = 8192;
    constexpr size_t kShortestSegment = 32;
    const bool is_plain = planes.block == 1;
    row_channels = is_plain ? group_channels : 1;
    length = row_channels * planes.pixels;
    segment_length = is_plain
                         ? kCachedFloats
                         : std::clamp(kCachedFloats / planes.block, kShortestSegment, kLongestMeasuredAcross);
    segments = divide_up(length, segment_length);
  }

  size_t channels() const { return planes.images * planes.channels; }
  size_t length_of(size_t segment) const {
    return std::min(segment_length, length - segment * segment_length);
  }

  /// How many calls of the microkernel measure so many channels.
  size_t tiles_in(size_t count) const { return count / row_channels / planes.block * segments; }

  // Scratch memory holds the moments as [plane, segment, block], and then the coefficients.
  size_t moment_bytes() const { return tiles_in(channels()) * planes.block * sizeof(MeanAndVariance); }
  static MeanAndVariance* moments(const KernelCall& call) {
    return reinterpret_cast<MeanAndVariance*>(call.scratch);
  }
  ChannelCoefficients<float> coefficients(const KernelCall& call, bool divides) const {
    return {call.scratch + moment_bytes(), channels(), divides};
  }

  void measure(const KernelCall& call, size_t tile, size_t end) const {
    for (const size_t block = planes.block; tile < end; ++tile) {
      const size_t segment = tile % segments;
      measure_rows(call.input<float>(0) + (tile / segments * length + segment * segment_length) * block,
                   {block, length_of(segment), block}, moments(call) + tile * block);
    }
  }

  /// The groups of all images are numbered in order.
  MeanAndVariance merged(const KernelCall& call, size_t group) const {
    const size_t rows = group_channels / row_channels;
    const auto average = [&](const auto& term) {
      double sum = 0;
      for (size_t row = group * rows; row < (group + 1) * rows; ++row) {
        const MeanAndVariance* own =
            moments(call) + row / planes.block * segments * planes.block + row % planes.block;
        for (size_t segment = 0; segment < segments; ++segment)
          sum += term(own[segment * planes.block]) * static_cast<double>(length_of(segment));
      }
      return sum / product_of(rows, length);
    };
    const double mean = average([](const MeanAndVariance& part) { return part.mean; });
    return {mean, average([=](const MeanAndVariance& part) {
              return part.variance + (part.mean - mean) * (part.mean - mean);
            })};
  }

  ChannelPlanes planes;
  size_t group_channels;
  size_t row_channels;
  size_t length;
  size_t segment_length;
  size_t segments;
};

class GroupNormKernel final : public target::Kernel {
 public:
  GroupNormKernel(const Node& node, Workers workers)
      : norm_(*main_op(node.op()).as<ops::GroupNorm>()),
        epilogue_(*GroupNormEpilogue::of(node)),
        divides_(node.exactness == ir::Exactness::Full),
        threads_(workers.threads()) {
    info_ = {.name = "vector:group_norm", .overwritable_inputs = {0}};
    scales_ = product(node.input(1)->dims()).value();
    if (const ir::Value* bias = main_input(node, 2)) biases_ = product(bias->dims()).value();
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr size_t kLargestSlab = 1 << 20;
    constexpr size_t kSlabsPerThread = 4;
    const ChannelPlanes planes(operands.output());
    if (planes.elements() == 0) return std::nullopt;
    const GroupSegments all(planes, norm_.groups);
    const auto nest = epilogue_.rest ? std::optional(epilogue_.rest->nest(operands)) : std::nullopt;
    const double reading = streaming_microseconds(planes.elements() * sizeof(float));
    const double writing =
        2 * reading + (epilogue_.rest ? epilogue_.rest->microseconds(planes.elements()) : 0);

    BoundKernel bound;
    bound.scratch_bytes = all.moment_bytes() + ChannelCoefficients<float>::bytes_for(all.channels());
    // A slab is whole groups and whole planes. If there are enough, each takes all steps while it is in
    // cache.
    const size_t slab = std::lcm(all.group_channels, planes.block);
    const size_t slabs = all.channels() / slab;
    if (slab * planes.pixels <= kLargestSlab && slabs >= kSlabsPerThread * (threads_ - 1)) {
      bound.phases.push_back(split(
          slabs, reading + writing, threads_, [=, this](const KernelCall& call, size_t begin, size_t end) {
            const size_t at_once = divide_up(PointwiseLoop::kTileElements, slab * planes.pixels) * slab;
            for (size_t first = begin * slab; first < end * slab; first += at_once) {
              const size_t past = std::min(first + at_once, end * slab);
              all.measure(call, all.tiles_in(first), all.tiles_in(past));
              find_coefficients(call, all, first / all.group_channels, past / all.group_channels);
              write(call, all, nest, first * planes.pixels, past * planes.pixels);
            }
          }));
      return bound;
    }
    bound.phases.push_back(
        split(all.tiles_in(all.channels()), reading, threads_,
              [all](const KernelCall& call, size_t begin, size_t end) { all.measure(call, begin, end); }));
    bound.phases.push_back(split(all.channels() / all.group_channels,
                                 streaming_microseconds(2 * bound.scratch_bytes), threads_,
                                 [=, this](const KernelCall& call, size_t begin, size_t end) {
                                   find_coefficients(call, all, begin, end);
                                 }));
    bound.phases.push_back(split(planes.elements() / planes.block, writing, threads_,
                                 [=, this](const KernelCall& call, size_t begin, size_t end) {
                                   write(call, all, nest, begin * planes.block, end * planes.block);
                                 }));
    return bound;
  }

 private:
  void find_coefficients(const KernelCall& call, const GroupSegments& all, size_t group, size_t end) const {
    const ChannelCoefficients<float> result = all.coefficients(call, divides_);
    for (; group < end; ++group) {
      const auto [mean, variance] = all.merged(call, group);
      const auto centre = static_cast<float>(mean);
      const double deviation = std::sqrt(variance + norm_.epsilon);
      const double factor = call.input<float>(1)[group % scales_];
      const double bias = biases_ > 0 ? call.input<float>(2)[group % biases_] : 0;
      const size_t first = group * all.group_channels;
      const size_t first_in_image = first % all.planes.channels;
      for (size_t i = 0; i < all.group_channels; ++i) {
        double scale = factor;
        double shift = bias - (mean - centre) / deviation * factor;
        for (const auto& [input, multiplies] : epilogue_.folded) {
          const double operand = call.input<float>(input)[first_in_image + i];
          if (multiplies) scale *= operand;
          shift = multiplies ? shift * operand : shift + operand;
        }
        result.centres[first + i] = centre;
        result.scales[first + i] = static_cast<float>(divides_ ? scale : scale / deviation);
        if (divides_) result.divisors[first + i] = static_cast<float>(deviation);
        result.shifts[first + i] = static_cast<float>(shift);
      }
    }
  }

  void write(const KernelCall& call, const GroupSegments& all, const std::optional<LoopNest>& nest,
             size_t position, size_t end) const {
    const ChannelCoefficients<float> coefficients = all.coefficients(call, divides_);
    const size_t tile = nest ? round_up(PointwiseLoop::kTileElements, all.planes.block) : end - position;
    for (; position < end; position += tile) {
      const size_t past = std::min(position + tile, end);
      all.planes.rescale(call.input<float>(0), coefficients, position, past, call.output<float>());
      if (epilogue_.rest && nest) epilogue_.rest->run(call, *nest, position, past);
    }
  }

  ops::GroupNorm norm_;
  GroupNormEpilogue epilogue_;
  bool divides_;  // By the deviation, which keeps whole numbers.
  size_t scales_;
  size_t biases_ = 0;
  int threads_;
};

std::optional<LayoutOffer> offer_group_norm(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  const ir::Type& type = node.output()->type();
  const bool fits = main_op(node.op()).is<ops::GroupNorm>() && type.element() == ElementType::Float32 &&
                    fills_layout(type, region) && type.same_dims(node.input(0)->type()) &&
                    GroupNormEpilogue::of(node);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kGroupNorm{
    .offer = offer_group_norm, .make = construct<GroupNormKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
