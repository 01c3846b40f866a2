#include "cpu/microkernels/f32/fft.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/format.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/conv_epilogue.h"
#include "cpu/ops/conv/outlier_guard.h"
#include "cpu/select/registry.h"
#include "platform/weight_memory.h"
#include "tensor/sizes.h"

// FFT convolution: when it applies, its tile sizes, its cost and its tasks.

namespace graphopt::cpu {
namespace {

using fft::Axis;

/// A length that pocketfft does well, with the FMA cycles of one transform.
struct Length {
  size_t values;
  double work;
};

constexpr auto kLengths = std::to_array<Length>({{1, 0},
                                                 {2, 20},
                                                 {8, 80},
                                                 {12, 140},
                                                 {16, 180},
                                                 {20, 260},
                                                 {24, 300},
                                                 {32, 400},
                                                 {40, 560},
                                                 {48, 760},
                                                 {64, 900},
                                                 {72, 1300},
                                                 {80, 1450},
                                                 {96, 1700},
                                                 {128, 2400},
                                                 {192, 4000},
                                                 {fft::kLongest, 5600}});

double work_of(const Axis& axis) { return std::ranges::find(kLengths, axis.length, &Length::values)->work; }

/// The results that a tile of this length gives, if any. On a free axis, the typical size has no say.
size_t results_within(int64_t length, const ops::WindowAxis& window, bool is_free = false) {
  if (length < window.extent()) return 0;
  const int64_t unwrapped = (length - window.extent()) / window.stride + 1;
  if (is_free) return unwrapped;
  // One tile serves the whole axis if all that wraps around is padding, and lands on padding.
  const int64_t last = (window.output - 1) * window.stride;
  const bool holds_all = last < length && window.pad_before + window.input <= length &&
                         last + window.extent() - window.pad_before <= length;
  return holds_all ? window.output : std::min(window.output, unwrapped);
}

/// The ways to tile an axis, by growing length. Far beyond the filter's extent, a longer tile saves no work.
std::vector<Axis> tilings_of(const ops::WindowAxis& window, size_t shortest, bool is_free) {
  std::vector<Axis> tilings;
  for (const Length& length : kLengths) {
    const Axis axis{window, length.values, results_within(length.values, window, is_free)};
    if (axis.length < shortest || axis.results == 0) continue;
    tilings.push_back(axis);
    if (axis.tiles() == 1 || axis.length >= std::max<size_t>(16, 6 * window.extent())) break;
  }
  return tilings;
}

/// A signal has a new length in every run, so its tile follows from the filter alone, and the weights are
/// prepacked once.
std::vector<Axis> tiling_of_signal(const ops::WindowAxis& window, bool is_free) {
  const auto suffices = [&](const Length& length) {
    return static_cast<int64_t>(length.values) >= 4 * window.extent();
  };
  const size_t length = std::find_if(kLengths.begin(), kLengths.end() - 1, suffices)->values;
  const Axis axis{window, length, results_within(length, window, is_free)};
  return axis.results > 0 ? std::vector{axis} : std::vector<Axis>();
}

/// The depths of all filter vectors together. It does not depend on the tiles.
size_t total_depth(const fft::Problem& problem) {
  size_t depth = 0;
  for (size_t vector = 0; vector < problem.filter_vectors(); ++vector) depth += problem.depth_of(vector);
  return depth;
}

size_t packed_floats(const fft::Problem& problem, size_t depth) {
  return problem.points() * depth * 2 * problem.lanes;
}

/// Every bundle reads all weights, so bundles are as large as the registers allow, and still keep the threads
/// busy.
size_t bundle_count(const fft::Problem& problem, size_t tiles, size_t threads) {
  return std::clamp(divide_up(threads, problem.filter_vectors()), divide_up(tiles, fft::registers().tiles),
                    tiles);
}

/// The microseconds of each part of the work on one thread.
struct FftTimes {
  FftTimes(const fft::Problem& problem, size_t tiles, size_t depth) {
    constexpr double kCopyWork = 4;     // For each value of a line.
    constexpr double kProductWork = 4;  // For each complex product.
    constexpr double kSpectrumBytesPerMicrosecond = 25'000;
    constexpr double kEfficiency = 0.75;
    const double rate = kEfficiency * processor().fma_cycles_per_microsecond;
    const auto transforms = [&](size_t rows) {
      const double row = work_of(problem.horizontal) + kCopyWork * product_of(problem.horizontal.length);
      const double column = work_of(problem.vertical) + kCopyWork * product_of(problem.vertical.length);
      return product_of(tiles) *
             (product_of(divide_up<size_t>(rows, 2)) * row + product_of(problem.columns()) * column) / rate;
    };
    forward = product_of(problem.channel_vectors()) *
              transforms(std::min(problem.vertical.length, problem.input.height));
    backward = product_of(problem.filter_vectors()) * transforms(problem.vertical.results);
    products = product_of(tiles * problem.points()) * product_of(depth) * kProductWork / rate;
    arrival = product_of(packed_floats(problem, depth) * sizeof(float)) / kSpectrumBytesPerMicrosecond;
  }

  double of_depthwise() const { return forward + products + arrival + backward; }

  /// The longer of the multiplications and the weights' DRAM time, and the transforms after them.
  double after_forward(size_t bundles) const {
    return std::max(products, arrival * product_of(bundles)) + backward;
  }

  double forward;  ///< The transforms include their copies.
  double backward;
  double products;
  double arrival;  ///< Of the weights, once.
};

/// In microseconds, at the typical sizes.
double fft_cost(const fft::Problem& problem, const SlidingWindow& window, size_t depth, size_t threads) {
  constexpr double kRoundMicroseconds = 1;
  const auto shared = [&](double time, size_t tasks) {
    return time * product_of(divide_up(tasks, threads)) / product_of(tasks) + kRoundMicroseconds;
  };
  const size_t tiles = window.expected_tiles(problem.vertical.results, problem.horizontal.results);
  const FftTimes times(problem, tiles, depth);
  if (problem.is_depthwise()) return shared(times.of_depthwise(), tiles * problem.filter_vectors());

  const size_t bundles = bundle_count(problem, tiles, threads);
  // Many cores get no more from DRAM than a few.
  const double waiting = dram_contention(packed_floats(problem, depth) * sizeof(float), threads);
  return shared(times.forward, tiles * problem.channel_vectors()) +
         shared(times.after_forward(bundles), bundles * problem.filter_vectors()) + waiting;
}

ops::WindowAxis window_of(const Slide& slide, size_t input, size_t output) {
  const auto size = [](size_t value) { return static_cast<int64_t>(value); };
  return {size(input),        size(output),         size(slide.kernel),
          size(slide.stride), size(slide.dilation), size(slide.pad)};
}

/// A filter's spectrum is as large as a tile. Beyond this, the memory is worth more than the time. With free
/// sizes that comes sooner, as the classes of small inputs add another form of the weights.
size_t most_packed_bytes(const Convolution& convolution) {
  const bool is_free = convolution.window->has_free_width() || convolution.window->has_free_height();
  const size_t always_allowed = size_t{is_free ? 4U : 32U} << 20;
  const size_t largest_growth = is_free ? 2 : 8;
  return std::max(always_allowed, largest_growth * convolution.weights->type().byte_size());
}

/// The convolution with its cheapest tiles. The tiles decide how results round, so they must not depend on
/// the thread count.
std::optional<fft::Problem> problem_of(const Convolution& convolution) {
  if (convolution.taps() == 1) return std::nullopt;
  fft::Problem problem{convolution, fft::registers().lanes};
  const auto& [input, output, height, width] = static_cast<const Sliding&>(convolution);
  const size_t depth = total_depth(problem);
  const size_t most_bytes = most_packed_bytes(convolution);
  const ops::WindowAxis row = window_of(width, input.width, output.width);
  const SlidingWindow& window = *convolution.window;
  const std::vector<Axis> rows = input.height == 1 && height.kernel == 1
                                     ? tiling_of_signal(row, window.has_free_width())
                                     : tilings_of(row, 2, window.has_free_width());
  std::optional<fft::Problem> best;
  double best_cost = INFINITY;
  for (const Axis& down :
       tilings_of(window_of(height, input.height, output.height), 1, window.has_free_height())) {
    for (const Axis& across : rows) {
      problem.vertical = down;
      problem.horizontal = across;
      if (packed_floats(problem, depth) * sizeof(float) > most_bytes) break;
      if (const double time = fft_cost(problem, window, depth, 1); time < best_cost) {
        best = problem;
        best_cost = time;
      }
    }
  }
  return best;
}

/// The same lengths of transform over other sizes.
fft::Problem with_sizes(fft::Problem problem, const Sliding& sliding) {
  const auto axis_of = [](size_t length, const ops::WindowAxis& window) {
    return Axis{window, length, results_within(static_cast<int64_t>(length), window)};
  };
  const auto& [input, output, down, across] = sliding;
  static_cast<Sliding&>(problem) = sliding;
  problem.vertical = axis_of(problem.vertical.length, window_of(down, input.height, output.height));
  problem.horizontal = axis_of(problem.horizontal.length, window_of(across, input.width, output.width));
  return problem;
}

/// An input that is this many times larger than its neighbours gives their results an error of about 2e-4.
constexpr float kOutlierFactor = 1024;

/// What the phases for one set of sizes share.
struct FftRun {
  FftRun(const fft::Problem& sizes, size_t depth)
      : problem(sizes), convolver(fft::make_convolver(sizes)), times(sizes, sizes.tiles(), depth) {}

  /// A round takes as many bundles as leave their spectra in the last-level cache, and a task for each
  /// thread.
  void plan_bundles(double block_scale, size_t threads) {
    constexpr double kRoundBytes = 4 << 20;
    bundles = bundle_count(problem, problem.tiles(), threads);
    bundle_tiles = divide_up(problem.tiles(), bundles);
    bundle_bytes = packed_floats(problem, bundle_tiles * problem.channel_vectors()) * sizeof(float);
    const auto fitting = static_cast<size_t>(block_scale * kRoundBytes) / bundle_bytes;
    bundles_per_round =
        std::min(std::max(fitting, threads / std::gcd(threads, problem.filter_vectors())), bundles);
  }

  /// A round's spectra lie in the shared scratch memory, over the outlier check's limits.
  fft::Bundle bundle(const KernelCall& call, size_t number) const {
    const Share tiles(problem.tiles(), bundles, number);
    return {tiles.begin, tiles.size(),
            reinterpret_cast<float*>(call.scratch + number % bundles_per_round * bundle_bytes)};
  }

  fft::Problem problem;
  std::unique_ptr<const fft::Convolver> convolver;
  FftTimes times;

  // A depthwise convolution has no bundles.
  size_t bundles = 0;
  size_t bundle_tiles = 0;
  size_t bundle_bytes = 0;
  size_t bundles_per_round = 0;
};

class FftKernel final : public target::Kernel {
 public:
  FftKernel(const Convolution& convolution, const fft::Problem& typical, const KernelContext& context)
      : convolution_(convolution),
        typical_(typical),
        depth_(total_depth(typical)),
        epilogue_(convolution),
        fallback_(convolution, context),
        block_scale_(context.block_scale),
        threads_(context.workers.threads()) {
    info_ =
        convolution.kernel_info(text("vector:fft_{}x{}", typical.vertical.length, typical.horizontal.length));
    pack(context.workers);
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const std::optional<Sliding> sliding = convolution_.sliding_for(operands);
    if (!sliding) return std::nullopt;
    const auto run = std::make_shared<FftRun>(with_sizes(typical_, *sliding), depth_);
    const fft::Problem& problem = run->problem;
    BoundKernel transforms;
    if (problem.is_depthwise()) {
      transforms = depthwise_phase(run);
    } else {
      run->plan_bundles(block_scale_, threads_);
      transforms.scratch_bytes = run->bundles_per_round * run->bundle_bytes;
      for (size_t first = 0; first < run->bundles; first += run->bundles_per_round) {
        const Share round(first, std::min(first + run->bundles_per_round, run->bundles));
        transforms.then(forward_phase(run, round)).then(product_phase(run, round));
      }
    }
    const auto check = std::make_shared<OutlierCheck>(problem, kOutlierFactor);
    transforms.only_if([check](const KernelCall& /*call*/) { return !check->has_outlier(); });
    BoundKernel bound = scan_for_outliers(check, threads_);
    bound.then(std::move(transforms));
    bound.multiply_adds = product_of(4, problem.tiles(), problem.points(), depth_, problem.lanes);
    return fallback_.after(std::move(bound), check, operands);
  }

 private:
  using RunPtr = std::shared_ptr<const FftRun>;

  void pack(Workers workers) {
    weight_offsets_ = {0};
    for (size_t vector = 0; vector < typical_.filter_vectors(); ++vector)
      weight_offsets_.push_back(weight_offsets_.back() + packed_floats(typical_, typical_.depth_of(vector)));
    const std::string key =
        text("{}:{}x{}:{}:{}x{}", info_.name, typical_.vertical.window.dilation,
             typical_.horizontal.window.dilation, typical_.groups, typical_.filter_vectors(), typical_.lanes);
    // The transform rounds, so the original weights cannot be rebuilt.
    weights_ = convolution_.weights->prepacked(key, [&](const Tensor& plain) {
      const size_t size = weight_offsets_.back() * sizeof(float);
      const auto bytes = allocate_weight_bytes(size);
      const auto convolver = fft::make_convolver(typical_);
      workers.run(typical_.filter_vectors(), [&](size_t vector) {
        convolver->transform_filters(plain.data<float>(), vector,
                                     reinterpret_cast<float*>(bytes.get()) + weight_offsets_[vector]);
      });
      return ir::PrepackedWeight{bytes, size};
    });
  }

  const float* weights_of(size_t filter_vector) const {
    return reinterpret_cast<const float*>(weights_.get()) + weight_offsets_[filter_vector];
  }

  size_t spectrum_bytes() const { return typical_.spectrum_floats() * sizeof(float); }

  Phase depthwise_phase(const RunPtr& run) const {
    const size_t tiles = run->problem.tiles();
    return {typical_.filter_vectors() * tiles, run->times.of_depthwise(), spectrum_bytes(),
            [this, run, tiles](const KernelCall& call, const Task& task) {
              const size_t vector = task.index / tiles;
              run->convolver->convolve_depthwise(
                  call.input<float>(0), task.index % tiles, vector, weights_of(vector), epilogue_.biases(),
                  epilogue_.bind(call, run->problem.output), task.scratch_as<float>());
            }};
  }

  Phase forward_phase(const RunPtr& run, Share bundles) const {
    const size_t vectors = typical_.channel_vectors();
    return {bundles.size() * vectors * run->bundle_tiles,
            run->times.forward * product_of(bundles.size()) / product_of(run->bundles), spectrum_bytes(),
            [run, bundles, vectors](const KernelCall& call, const Task& task) {
              const size_t tile = task.index % run->bundle_tiles;
              const size_t line = task.index / run->bundle_tiles;
              const fft::Bundle bundle = run->bundle(call, bundles.begin + line / vectors);
              if (tile >= bundle.tiles) return;
              run->convolver->transform_tile(call.input<float>(0), bundle, tile, line % vectors,
                                             task.scratch_as<float>());
            }};
  }

  Phase product_phase(const RunPtr& run, Share bundles) const {
    return {typical_.filter_vectors() * bundles.size(),
            run->times.after_forward(run->bundles) * product_of(bundles.size()) / product_of(run->bundles),
            run->bundle_tiles * spectrum_bytes(),
            [this, run, bundles](const KernelCall& call, const Task& task) {
              const size_t vector = task.index / bundles.size();
              run->convolver->convolve_bundle(
                  run->bundle(call, bundles.begin + task.index % bundles.size()), vector, weights_of(vector),
                  epilogue_.biases(), epilogue_.bind(call, run->problem.output), task.scratch_as<float>());
            }};
  }

  Convolution convolution_;
  fft::Problem typical_;
  size_t depth_;
  ConvEpilogue epilogue_;
  OutlierFallback fallback_;
  double block_scale_;
  int threads_;
  std::vector<size_t> weight_offsets_;
  std::shared_ptr<const std::byte> weights_;
};

std::optional<LayoutOffer> offer_fft(const Node& node, Layout region, const KernelContext& context) {
  const auto convolution = convolution_of(node, region);
  const auto problem = convolution ? problem_of(*convolution) : std::nullopt;
  if (!problem) return std::nullopt;
  const size_t threads = context.workers.threads();
  const size_t depth = total_depth(*problem);
  Work other = convolution->common_work(*convolution);
  other.fma_cycles += convolution->memory_price(packed_floats(*problem, depth));
  return convolution->offer(
      node, region,
      fft_cost(*problem, *convolution->window, depth, threads) + microseconds(other, threads, threads));
}

KernelPtr make_fft(const Node& node, const KernelContext& context) {
  const Convolution convolution = *convolution_of(node, node.output()->type().layout());
  return std::make_unique<FftKernel>(convolution, *problem_of(convolution), context);
}

}  // namespace

const KernelDef kFftConv{.algorithm = "fft",
                         .offer = offer_fft,
                         .make = make_fft,
                         .has_blocks = true,
                         .is_transform = true,
                         .takes_free_sizes = true};

}  // namespace graphopt::cpu
