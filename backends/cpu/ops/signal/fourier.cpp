#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

#include "base/rounding.h"
#include "cpu/microkernels/typed/dft.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/signal/signal.h"
#include "tensor/elements.h"

// DFT and STFT. Both transform the signals of a grid with two axes; STFT's signals are frames that overlap.

namespace graphopt::cpu {
namespace {

constexpr size_t kStftWindowInput = 2;

/// Steps are in real numbers.
struct SignalGrid {
  struct Axis {
    size_t count;
    size_t from_step;
    size_t to_step;
  };

  Axis outer;
  Axis inner;
  size_t length;
  dft::Layout from;
  dft::Layout to;
  bool is_inverse = false;
  bool is_mirrored = false;

  /// Makes the inner axis one that fills the lanes, if either does.
  void choose_lanes(size_t lanes) {
    if (inner.count < lanes && outer.count > inner.count) std::swap(inner, outer);
    from.signal_step = inner.from_step;
    to.signal_step = inner.to_step;
  }
};

SignalGrid grid_of(const ops::Dft& op, const Operands& operands) {
  const PerAxis input = logical_extents(operands.input(0));
  const PerAxis output = logical_extents(operands.output());
  const size_t axis =
      ops::resolve_axis(operands.has(2) ? read_scalar<int64_t>(operands.known(2)) : -2, input.size());
  const size_t length =
      operands.has(1) ? read_scalar<int64_t>(operands.known(1)) : op.usual_length(input[axis]).value();
  const size_t outer = ops::size_of(std::span(input).first(axis));
  const size_t inner = ops::size_of(std::span(input).subspan(axis + 1, input.size() - axis - 2));
  const size_t given = input[axis];
  const size_t bins = output[axis];
  const size_t from_parts = input.back();
  const size_t to_parts = output.back();
  const bool is_mirrored = op.inverse && op.onesided;
  return {{outer, given * inner * from_parts, bins * inner * to_parts},
          {inner, from_parts, to_parts},
          length,
          {0, inner * from_parts, std::min(given, is_mirrored ? length / 2 + 1 : length), from_parts},
          {0, inner * to_parts, bins, to_parts},
          op.inverse,
          is_mirrored};
}

SignalGrid grid_of_stft(const Operands& operands) {
  const PerAxis input = logical_extents(operands.input(0));
  const size_t batch = input[0];
  const size_t samples = input[1];
  const size_t parts = input.size() > 2 ? input[2] : 1;
  const size_t frames = operands.output().dims()[1].value();
  const size_t bins = operands.output().dims()[2].value();
  const size_t hop = read_scalar<int64_t>(operands.known(1));
  const size_t length = operands.has(3)                  ? read_scalar<int64_t>(operands.known(3))
                        : operands.has(kStftWindowInput) ? operands.input(kStftWindowInput).dims()[0].value()
                                                         : input[1];
  return {{batch, samples * parts, frames * bins * 2},
          {frames, std::min(hop, samples) * parts, bins * 2},
          length,
          {0, parts, length, parts},
          {0, 2, bins, 2}};
}

class FourierKernel final : public target::Kernel {
 public:
  FourierKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    if (const auto* op = node.op().as<ops::Dft>()) dft_ = *op;
    info_.name = "vector:fft";
    for (size_t i = 1; i < node.inputs().size(); ++i) {
      if (node.input(i) != nullptr && node.op().signature().input(i).decides_shape)
        info_.prepacked_inputs.push_back(i);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    SignalGrid grid = dft_ ? grid_of(*dft_, operands) : grid_of_stft(operands);
    const ElementType type = operands.output().element();
    const size_t bytes = bit_width(type) / 8;
    const size_t lanes = processor().lanes * sizeof(float) / bytes;
    grid.choose_lanes(lanes);
    const bool is_batched = suits_batches(grid, lanes);
    const std::shared_ptr<const dft::Plan> plan =
        plan_for({type, grid.length, grid.is_inverse, grid.from.parts == 1, is_batched});

    const size_t width = is_batched ? lanes : 1;
    const size_t per_row = divide_up(grid.inner.count, width);
    const size_t groups = grid.outer.count * per_row;
    const double time = product_of(groups) * microseconds_of(grid, product_of(width) / product_of(lanes));
    const size_t tasks = target::tasks_for(groups, time, threads_);
    const bool has_window = !dft_ && operands.has(kStftWindowInput);
    const auto run = [=](const KernelCall& call, const Task& task) {
      const auto& [outer, inner, length, from, to, is_inverse, is_mirrored] = grid;
      const Share share(groups, tasks, task.index);
      for (size_t group = share.begin; group < share.end; ++group) {
        const size_t row = group / per_row;
        const size_t first = group % per_row * width;
        plan->transform({std::min(width, inner.count - first),
                         call.inputs[0] + (row * outer.from_step + first * inner.from_step) * bytes, from,
                         call.outputs[0] + (row * outer.to_step + first * inner.to_step) * bytes, to,
                         is_mirrored, has_window ? call.inputs[kStftWindowInput] : nullptr},
                        task.scratch);
      }
    };
    return Phase{
        .tasks = tasks, .microseconds = time, .thread_scratch_bytes = plan->scratch_bytes(), .run = run};
  }

 private:
  /// A short signal cannot fill the lanes alone, and a batch of long ones would leave the cache.
  static bool suits_batches(const SignalGrid& grid, size_t lanes) {
    constexpr size_t kShort = 128;
    constexpr size_t kLong = 4096;
    return grid.length <= kShort || (grid.length <= kLong && 2 * grid.inner.count >= lanes);
  }

  /// Of one group of signals, which has so many vectors for each sample.
  static double microseconds_of(const SignalGrid& grid, double vectors) {
    constexpr double kFmaCyclesPerLevel = 3;
    constexpr double kFmaCyclesPerSample = 16;
    const double length = product_of(grid.length);
    const double per_sample = kFmaCyclesPerSample + kFmaCyclesPerLevel * std::log2(length);
    return microseconds({.fma_cycles = product_of(vectors, length, grid.from.parts, per_sample)}, 1, 1);
  }

  /// The last plan is kept, as the number of signals changes more often than their length.
  std::shared_ptr<const dft::Plan> plan_for(const dft::Problem& problem) const {
    const std::scoped_lock lock(mutex_);
    if (!plan_ || problem != planned_) plan_ = dft::make_plan(problem);
    planned_ = problem;
    return plan_;
  }

  std::optional<ops::Dft> dft_;  // Nothing for STFT.
  int threads_;
  mutable std::mutex mutex_;
  mutable dft::Problem planned_{};
  mutable std::shared_ptr<const dft::Plan> plan_;
};

std::optional<LayoutOffer> offer_fourier(const Node& node, Layout region, const KernelContext& /*context*/) {
  const ElementType type = node.output()->type().element();
  const bool fits = node.op().is<ops::Dft, ops::Stft>() && region == Layout::Plain &&
                    (type == ElementType::Float32 || type == ElementType::Float64);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kFourier{.offer = offer_fourier, .make = construct<FourierKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
