#include <algorithm>
#include <memory>

#include "cpu/microkernels/f32/deformed_patches.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/task_division.h"
#include "cpu/ops/conv/weight_panels.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/conv/deform_conv.h"

// DeformConv as im2col and a GEMM. A first phase puts the input's channels last. Then a task samples the
// patches of a few points as rows of A, multiplies them, and transposes the results into the output.

namespace graphopt::cpu {
namespace {

using ops::DeformConv;

WeightPanels deformable_panels(const Shape& weights, size_t groups) {
  return WeightPanels({.sets = groups,
                       .matrices = 1,
                       .columns = weights[0] / groups,
                       .channels = static_cast<size_t>(weights[1]),
                       .taps = static_cast<size_t>(ops::split_at(weights, 1).inner)});
}

/// Whether the microkernels can address it: places are exact in float32, and offsets have 32 bits.
bool is_deformable_within_limits(const DeformConv& op, const Shape& input, const Shape& weights) {
  constexpr int64_t kLongestAxis = int64_t{1} << 23;
  constexpr int64_t kLongestPatch = int64_t{1} << 22;
  const auto [batch, channels, pixels] = ops::split_at(input, 1);
  return pixels < INT32_MAX && !is_too_long_a_sum(ops::split_at(weights, 0).inner) &&
         channels * ops::split_at(weights, 1).inner <= kLongestPatch &&
         std::ranges::all_of(
             op.conv.geometry(input, weights),
             [](const ops::WindowAxis& axis) {
               return axis.pad_before + axis.input + axis.pad_after <= kLongestAxis;
             });
}

class DeformableTasks {
 public:
  DeformableTasks(const DeformConv& op, const Operands& operands, const std::byte* prepacked)
      : input_(flat_images(operands.input(DeformConv::X))),
        output_(flat_images(operands.output())),
        groups_(op.conv.group),
        offset_groups_(op.offset_group),
        has_bias_(operands.has(DeformConv::Bias)),
        has_mask_(operands.has(DeformConv::Mask)),
        lanes_(processor().lanes),
        weights_(deformable_panels(operands.input(DeformConv::Weights).shape(), groups_)),
        prepacked_(prepacked),
        taps_(weights_.depth() * groups_ / input_.channels),
        tap_step_(round_up(input_.channels + overrun(input_.channels / offset_groups_), lanes_)),
        result_step_(round_up(output_.channels + overrun(output_.channels / groups_), lanes_)),
        tile_(round_up(std::clamp(cache_block_floats(1) / point_step(), kFewestPoints, kMostPoints), lanes_)),
        a_(tile_, point_step(), patch_columns()) {
    const auto size = [](int64_t value) { return static_cast<size_t>(value); };
    for (const ops::WindowAxis& axis : op.conv.geometry(operands.input(DeformConv::X).shape(),
                                                        operands.input(DeformConv::Weights).shape())) {
      axes_.push_back({size(axis.input),
                       size(axis.output),
                       {size(axis.kernel), size(axis.stride), size(axis.dilation), size(axis.pad_before)}});
    }
  }

  static BoundKernel phases(const std::shared_ptr<const DeformableTasks>& tasks, int threads) {
    const DeformableTasks& own = *tasks;
    BoundKernel bound = split(own.input_.count * own.strips(), streaming_microseconds(4 * own.images_bytes()),
                              threads, [tasks](const KernelCall& call, size_t begin, size_t end) {
                                for (size_t strip = begin; strip < end; ++strip)
                                  tasks->transpose(call, strip);
                              });
    bound.scratch_bytes = own.images_bytes();
    if (own.prepacked_ == nullptr) {
      bound.phases.push_back(own.weights_.packing(DeformConv::Weights, own.images_bytes(), threads));
      bound.scratch_bytes += own.weights_.bytes();
    }
    bound.phases.push_back(
        {.tasks = own.output_.count * own.tiles(),
         .microseconds = own.microseconds(),
         .thread_scratch_bytes =
             (own.tile_ * (own.point_step() + own.result_step_) + own.result_step_) * sizeof(float),
         .run = [tasks](const KernelCall& call, const Task& task) { tasks->compute(call, task); }});
    return bound;
  }

 private:
  static constexpr size_t kFewestPoints = 24;
  static constexpr size_t kMostPoints = 96;
  static constexpr size_t kStripPixels = 64;

  /// How far whole vectors reach past so many floats.
  size_t overrun(size_t floats) const { return round_up(floats, lanes_) - floats; }

  size_t point_step() const { return taps_ * tap_step_; }
  size_t tiles() const { return divide_up(output_.pixels(), tile_); }
  size_t strips() const { return divide_up(input_.pixels(), kStripPixels); }

  // Each image is followed by a pixel of zeros, and by a vector that may be read.
  size_t image_floats() const {
    return round_up((input_.pixels() + 1) * input_.channels + lanes_, kLineFloats);
  }
  size_t images_bytes() const { return input_.count * image_floats() * sizeof(float); }

  Columns patch_columns() const {
    std::vector<uint32_t> offsets;
    offsets.reserve(weights_.depth());
    for (size_t tap = 0; tap < taps_; ++tap) {
      for (size_t i = 0; i < input_.channels / groups_; ++i) offsets.push_back(tap * tap_step_ + i);
    }
    return Columns(std::move(offsets));
  }

  double microseconds() const {
    const double sampling = product_of(2 * (size_t{1} << axes_.size()), point_step());
    const double multiplying = product_of(weights_.bytes() / sizeof(float));
    const double vectors = product_of(output_.count, output_.pixels()) / product_of(lanes_);
    return cpu::microseconds({.fma_cycles = vectors * (sampling + multiplying)}, 1, 1);
  }

  void transpose(const KernelCall& call, size_t strip) const {
    const size_t image = strip / strips();
    const size_t first = strip % strips() * kStripPixels;
    const size_t end = std::min(first + kStripPixels, input_.pixels());
    float* to = reinterpret_cast<float*>(call.scratch) + image * image_floats();
    copy_matrix({call.input<float>(DeformConv::X) + input_.offset(image, 0, first), 1,
                 static_cast<int64_t>(input_.pixels())},
                {to + first * input_.channels, static_cast<int64_t>(input_.channels), 1}, end - first,
                input_.channels);
    if (end == input_.pixels()) std::fill(to + end * input_.channels, to + image_floats(), 0.0F);
  }

  void compute(const KernelCall& call, const Task& task) const {
    const size_t image = task.index / tiles();
    const size_t first = task.index % tiles() * tile_;
    const Share points(first, std::min(first + tile_, output_.pixels()));
    auto* patches = task.scratch_as<float>();
    float* results = patches + tile_ * point_step();
    float* biases = results + tile_ * result_step_;
    if (task.previous == Task::kNone) {
      std::fill_n(biases, result_step_, 0.0F);
      if (has_bias_) std::copy_n(call.input<float>(DeformConv::Bias), output_.channels, biases);
    }
    sample_patches(call, image, points, patches);

    // Each group overwrites the overrun of the one before.
    const auto* packed =
        reinterpret_cast<const float*>(prepacked_ != nullptr ? prepacked_ : call.scratch + images_bytes());
    for (size_t group = 0; group < groups_; ++group) {
      for (size_t panel = 0; panel < weights_.count(); ++panel) {
        const size_t filter =
            group * (output_.channels / groups_) + weights_.columns_of({panel, panel}).begin;
        gemm::multiply({.a = a_.at(patches + group * (input_.channels / groups_), points.size()),
                        .b = weights_.at(packed, group, panel),
                        .start = {biases + filter},
                        .result = {{results + filter}, result_step_, lanes_, {lanes_, lanes_}}});
      }
    }
    copy_matrix(
        {results, 1, static_cast<int64_t>(result_step_)},
        {call.output<float>() + output_.offset(image, 0, first), static_cast<int64_t>(output_.pixels()), 1},
        output_.channels, points.size());
  }

  void sample_patches(const KernelCall& call, size_t image, Share points, float* patches) const {
    const size_t channels = input_.channels / offset_groups_;
    for (size_t group = 0; group < offset_groups_; ++group) {
      const size_t earlier = (image * offset_groups_ + group) * taps_ * output_.pixels();
      fill_patches(
          {.axes = axes_,
           .first_point = points.begin,
           .points = points.size(),
           .all_points = output_.pixels(),
           .image = reinterpret_cast<const float*>(call.scratch) + image * image_floats() + group * channels,
           .pixel_step = input_.channels,
           .channels = channels,
           .offsets = call.input<float>(DeformConv::Offsets) + earlier * axes_.size(),
           .mask = has_mask_ ? call.input<float>(DeformConv::Mask) + earlier : nullptr,
           .patches = patches + group * channels,
           .point_step = point_step(),
           .tap_step = tap_step_});
    }
  }

  Images input_;
  Images output_;
  size_t groups_;
  size_t offset_groups_;
  bool has_bias_;
  bool has_mask_;
  size_t lanes_;
  WeightPanels weights_;
  const std::byte* prepacked_;
  size_t taps_;
  size_t tap_step_;
  size_t result_step_;
  size_t tile_;
  RowMajorA a_;
  SmallVector<DeformedAxis, kMostDeformedAxes> axes_;
};

class DeformableKernel final : public target::Kernel {
 public:
  DeformableKernel(const Node& node, Workers workers)
      : op_(*node.op().as<DeformConv>()), threads_(workers.threads()) {
    info_.name = "vector:deformable";
    if (const ir::ConstantPtr& weights = node.input(DeformConv::Weights)->constant()) {
      prepacked_ = deformable_panels(weights->type().shape(), op_.conv.group).prepack(*weights, workers);
      info_.prepacked_inputs = {DeformConv::Weights};
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Type& input = operands.input(DeformConv::X);
    if (input.is_empty() || operands.output().is_empty() ||
        !is_deformable_within_limits(op_, input.shape(), operands.input(DeformConv::Weights).shape()))
      return std::nullopt;
    return DeformableTasks::phases(std::make_shared<const DeformableTasks>(op_, operands, prepacked_.get()),
                                   threads_);
  }

 private:
  DeformConv op_;
  int threads_;
  std::shared_ptr<const std::byte> prepacked_;
};

std::optional<LayoutOffer> offer_deformable(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  const auto* op = node.op().as<DeformConv>();
  const ir::Type& input = node.input(DeformConv::X)->type();
  if (op == nullptr || region != Layout::Plain || input.element() != ElementType::Float32 ||
      input.rank() > 2 + kMostDeformedAxes)
    return std::nullopt;
  if (node.is_static() &&
      !is_deformable_within_limits(*op, input.shape(), node.input(DeformConv::Weights)->type().shape()))
    return std::nullopt;
  return offer_through(node, region);
}

}  // namespace

const KernelDef kDeformableConv{
    .offer = offer_deformable, .make = construct<DeformableKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
