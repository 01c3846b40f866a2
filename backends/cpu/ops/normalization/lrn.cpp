#include <algorithm>

#include "cpu/microkernels/f32/lrn.h"
#include "cpu/ops/common/window.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/normalization/normalization.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

/// A few pixels at a time are copied to where each one's channels are evenly spaced, with zeros around them:
/// as [channel][pixel] from the plain layout, and as [pixel][channel] from the others.
class LrnTiles {
 public:
  LrnTiles(const ops::Lrn& lrn, const ir::Type& type) : images_(flat_images(type)) {
    constexpr size_t kTileFloats = 4096;
    const size_t padded = images_.channels + lrn.size - 1;
    const bool is_plain = images_.block == 1;
    constexpr size_t kShortestPlainCopy = 128;
    tile_pixels_ = std::min(std::max(kTileFloats / padded / kLineFloats * kLineFloats,
                                     is_plain ? kShortestPlainCopy : kLineFloats),
                            images_.width);
    pixel_step_ = is_plain ? 1 : padded;
    response_ = {static_cast<size_t>(lrn.size), is_plain ? tile_pixels_ : 1,
                 lrn.alpha / static_cast<float>(lrn.size), lrn.bias, lrn.beta};
    results_ = tile_pixels_ * padded - (response_.window - 1) * response_.step;
    buffer_floats_ = round_up(tile_pixels_ * padded, kLineFloats) + kLineFloats;
    tiles_ = divide_up(images_.width, tile_pixels_);
  }

  size_t count() const { return images_.count * tiles_; }
  size_t scratch_bytes() const { return 2 * buffer_floats_ * sizeof(float); }

  void operator()(const KernelCall& call, const Task& task) const {
    auto* padded = task.scratch_as<float>();
    float* results = padded + buffer_floats_;
    if (task.previous == Task::kNone) std::fill_n(padded, buffer_floats_, 0);
    for_each_run(task.index, [&](size_t in_tensor, size_t in_tile, size_t length) {
      std::copy_n(call.input<float>(0) + in_tensor, length,
                  padded + (response_.window - 1) / 2 * response_.step + in_tile);
    });
    // A plain tile of whole vectors is computed where it belongs.
    if (images_.block == 1 && pixels_in(task.index) % kLineFloats == 0) {
      for_each_run(task.index, [&](size_t in_tensor, size_t in_tile, size_t length) {
        normalize_response(padded + in_tile, response_, length, call.output<float>() + in_tensor);
      });
      return;
    }
    normalize_response(padded, response_, results_, results);
    for_each_run(task.index, [&](size_t in_tensor, size_t in_tile, size_t length) {
      std::copy_n(results + in_tile, length, call.output<float>() + in_tensor);
    });
  }

 private:
  size_t pixels_in(size_t task) const {
    return std::min(tile_pixels_, images_.width - task % tiles_ * tile_pixels_);
  }

  template <class Visit>
  void for_each_run(size_t task, const Visit& visit) const {
    const size_t first = task % tiles_ * tile_pixels_;
    const size_t pixels = pixels_in(task);
    const size_t block = images_.block;
    for (size_t channel = 0; channel < images_.channels; channel += block) {
      const size_t start = images_.offset(task / tiles_, channel, first);
      if (block == 1) {
        visit(start, channel * response_.step, pixels);
      } else {
        for (size_t pixel = 0; pixel < pixels; ++pixel)
          visit(start + pixel * block, pixel * pixel_step_ + channel, block);
      }
    }
  }

  Images images_;
  Response response_{};
  size_t tile_pixels_;
  size_t pixel_step_;
  size_t results_;
  size_t buffer_floats_;
  size_t tiles_;
};

class LrnKernel final : public target::Kernel {
 public:
  LrnKernel(const Node& node, Workers /*workers*/) : lrn_(*node.op().as<ops::Lrn>()) {
    info_ = {.name = "vector:lrn", .overwritable_inputs = {0}};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr size_t kPasses = 8;  // Two copies, a logarithm and an exponential take as long.
    const LrnTiles tiles(lrn_, operands.output());
    return Phase{.tasks = tiles.count(),
                 .microseconds = streaming_microseconds(kPasses * operands.output().byte_size()),
                 .thread_scratch_bytes = tiles.scratch_bytes(),
                 .run = tiles};
  }

 private:
  ops::Lrn lrn_;
};

std::optional<LayoutOffer> offer_lrn(const Node& node, Layout region, const KernelContext& /*context*/) {
  constexpr int64_t kWidestWindow = 1 << 10;
  const auto* lrn = node.op().as<ops::Lrn>();
  const ir::Type& type = node.output()->type();
  // The power is taken through a logarithm, so its base must be positive.
  const bool suits = lrn != nullptr && type.element() == ElementType::Float32 && fills_layout(type, region) &&
                     lrn->size <= kWidestWindow && lrn->bias > 0 && lrn->alpha >= 0;
  return suits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kLrn{.offer = offer_lrn, .make = construct<LrnKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
