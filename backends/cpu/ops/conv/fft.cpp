#include "cpu/microkernels/f32/fft.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/format.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/conv_kernel.h"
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

/// The results that a tile of this length gives, if any.
size_t results_within(int64_t length, const ops::WindowAxis& window) {
  if (length < window.extent()) return 0;
  // One tile serves the whole axis if all that wraps around is padding, and lands on padding.
  const int64_t last = (window.output - 1) * window.stride;
  const bool holds_all = last < length && window.pad_before + window.input <= length &&
                         last + window.extent() - window.pad_before <= length;
  return holds_all ? window.output : std::min(window.output, (length - window.extent()) / window.stride + 1);
}

/// The ways to tile an axis, by growing length. Far beyond the filter's extent, a longer tile saves no work.
std::vector<Axis> tilings_of(const ops::WindowAxis& window, size_t shortest) {
  std::vector<Axis> tilings;
  for (const Length& length : kLengths) {
    const Axis axis{window, length.values, results_within(length.values, window)};
    if (axis.length < shortest || axis.results == 0) continue;
    tilings.push_back(axis);
    if (axis.tiles() == 1 || axis.length >= std::max<size_t>(16, 6 * window.extent())) break;
  }
  return tilings;
}

/// A signal has a new length in every run, so its tile follows from the filter alone, and the weights are
/// prepacked once.
std::vector<Axis> tiling_of_signal(const ops::WindowAxis& window) {
  const auto suffices = [&](const Length& length) {
    return static_cast<int64_t>(length.values) >= 4 * window.extent();
  };
  const size_t length = std::find_if(kLengths.begin(), kLengths.end() - 1, suffices)->values;
  const Axis axis{window, length, results_within(length, window)};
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
size_t bundle_count(const fft::Problem& problem, size_t threads) {
  return std::clamp(divide_up(threads, problem.filter_vectors()),
                    divide_up(problem.tiles(), fft::registers().tiles), problem.tiles());
}

/// In microseconds: the transforms and their copies, plus the longer of the multiplications and the weights'
/// DRAM time.
double fft_cost(const fft::Problem& problem, size_t depth, size_t threads) {
  constexpr double kCopyWork = 4;     // For each value of a line.
  constexpr double kProductWork = 4;  // For each complex product.
  constexpr double kSpectrumBytesPerMicrosecond = 25'000;
  constexpr double kEfficiency = 0.75;
  constexpr double kRoundMicroseconds = 1;
  const double rate = kEfficiency * processor().fma_cycles_per_microsecond;
  const auto transforms = [&](size_t rows) {
    const double row = work_of(problem.horizontal) + kCopyWork * product_of(problem.horizontal.length);
    const double column = work_of(problem.vertical) + kCopyWork * product_of(problem.vertical.length);
    return product_of(problem.tiles()) *
           (product_of(divide_up<size_t>(rows, 2)) * row + product_of(problem.columns()) * column) / rate;
  };
  const auto shared = [&](double time, size_t tasks) {
    return time * product_of(divide_up(tasks, threads)) / product_of(tasks) + kRoundMicroseconds;
  };
  const double forward = product_of(problem.channel_vectors()) *
                         transforms(std::min(problem.vertical.length, problem.input.height));
  const double backward = product_of(problem.filter_vectors()) * transforms(problem.vertical.results);
  const double products =
      product_of(problem.tiles() * problem.points()) * product_of(depth) * kProductWork / rate;
  const double arrival =
      product_of(packed_floats(problem, depth) * sizeof(float)) / kSpectrumBytesPerMicrosecond;
  if (problem.is_depthwise())
    return shared(forward + products + arrival + backward, problem.tiles() * problem.filter_vectors());

  const size_t bundles = bundle_count(problem, threads);
  return shared(forward, problem.tiles() * problem.channel_vectors()) +
         shared(std::max(products, arrival * product_of(bundles)) + backward,
                bundles * problem.filter_vectors());
}

ops::WindowAxis window_of(const Slide& slide, size_t input, size_t output) {
  const auto size = [](size_t value) { return static_cast<int64_t>(value); };
  return {size(input),        size(output),         size(slide.kernel),
          size(slide.stride), size(slide.dilation), size(slide.pad)};
}

/// The convolution with its cheapest tiles. The tiles decide how results round, so they must not depend on
/// the thread count.
std::optional<fft::Problem> problem_of(const Convolution& convolution) {
  // A filter's spectrum is as large as a tile. Beyond these bounds, the memory is worth more than the time.
  constexpr size_t kPackedBytesAlwaysAllowed = size_t{32} << 20;
  constexpr size_t kLargestGrowth = 8;

  if (convolution.taps() == 1) return std::nullopt;
  fft::Problem problem{convolution, fft::registers().lanes};
  const auto& [input, output, height, width] = static_cast<const Sliding&>(convolution);
  const size_t depth = total_depth(problem);
  const size_t most_bytes =
      std::max(kPackedBytesAlwaysAllowed, kLargestGrowth * convolution.weights->type().byte_size());
  const ops::WindowAxis row = window_of(width, input.width, output.width);
  const bool is_signal = input.height == 1 && height.kernel == 1;
  const std::vector<Axis> rows = is_signal ? tiling_of_signal(row) : tilings_of(row, 2);
  std::optional<fft::Problem> best;
  double best_cost = INFINITY;
  for (const Axis& down : tilings_of(window_of(height, input.height, output.height), 1)) {
    for (const Axis& across : rows) {
      problem.vertical = down;
      problem.horizontal = across;
      if (packed_floats(problem, depth) * sizeof(float) > most_bytes) break;
      if (const double time = fft_cost(problem, depth, 1); time < best_cost) {
        best = problem;
        best_cost = time;
      }
    }
  }
  return best;
}

/// An input that is this many times larger than its neighbours gives their results an error of about 2e-4.
constexpr float kOutlierFactor = 1024;

class FftKernel final : public ConvolutionKernel {
 public:
  FftKernel(const Convolution& convolution, const fft::Problem& problem, const KernelContext& context)
      : ConvolutionKernel(convolution,
                          text("vector:fft_{}x{}", problem.vertical.length, problem.horizontal.length)),
        problem_(problem),
        convolver_(fft::make_convolver(problem)),
        guard_(convolution, kOutlierFactor, context),
        workers_(context.workers) {
    size_t tasks = problem.tiles() * problem.filter_vectors();
    thread_floats_ = problem.spectrum_floats();
    if (!problem.is_depthwise()) {
      plan_bundles(context.block_scale);
      tasks =
          bundles_per_round_ * std::max(problem.filter_vectors(), bundle_tiles() * problem.channel_vectors());
      thread_floats_ *= bundle_tiles();
    }
    const size_t threads = std::min<size_t>(workers_.threads(), tasks);
    info_.multiply_adds =
        product_of(4, problem.tiles(), problem.points(), total_depth(problem), problem.lanes);
    info_.scratch_bytes = guard_.reserve_scratch((round_floats() + threads * thread_floats_) * sizeof(float));
    pack(*convolution.weights);
  }

  void run(const KernelCall& call) const override {
    if (!guard_.admits_all(call)) return guard_.run_directly(call);
    const Epilogue epilogue = epilogue_.bind(call);
    if (problem_.is_depthwise()) {
      const size_t tiles = problem_.tiles();
      for_each_task(call, problem_.filter_vectors() * tiles, [&](size_t task, float* scratch) {
        const size_t vector = task / tiles;
        convolver_->convolve_depthwise(call.input<float>(0), task % tiles, vector, weights_of(vector),
                                       epilogue_.biases(), epilogue, scratch);
      });
    }
    for (size_t first = 0; first < bundles_; first += bundles_per_round_)
      run_round(call, epilogue, first, std::min(bundles_per_round_, bundles_ - first));
  }

 private:
  /// A round takes as many bundles as leave their spectra in the last-level cache, and a task for each
  /// thread.
  void plan_bundles(double block_scale) {
    constexpr double kRoundBytes = 4 << 20;
    const size_t threads = workers_.threads();
    bundles_ = bundle_count(problem_, threads);
    const auto fitting = static_cast<size_t>(block_scale * kRoundBytes) / (bundle_floats() * sizeof(float));
    bundles_per_round_ =
        std::min(std::max(fitting, threads / std::gcd(threads, problem_.filter_vectors())), bundles_);
  }

  size_t bundle_tiles() const { return divide_up(problem_.tiles(), bundles_); }
  size_t bundle_floats() const {
    return packed_floats(problem_, bundle_tiles() * problem_.channel_vectors());
  }
  size_t round_floats() const { return bundles_ == 0 ? 0 : bundles_per_round_ * bundle_floats(); }

  void pack(const ir::Constant& weights) {
    weight_offsets_ = {0};
    for (size_t vector = 0; vector < problem_.filter_vectors(); ++vector)
      weight_offsets_.push_back(weight_offsets_.back() + packed_floats(problem_, problem_.depth_of(vector)));
    const std::string key =
        text("{}:{}x{}:{}:{}x{}", info_.name, problem_.vertical.window.dilation,
             problem_.horizontal.window.dilation, problem_.groups, problem_.filter_vectors(), problem_.lanes);
    // The transform rounds, so the original weights cannot be rebuilt.
    weights_ = weights.prepacked(key, [&](const Tensor& plain) {
      const size_t size = weight_offsets_.back() * sizeof(float);
      const auto bytes = allocate_weight_bytes(size);
      workers_.run(problem_.filter_vectors(), [&](size_t vector) {
        convolver_->transform_filters(plain.data<float>(), vector,
                                      reinterpret_cast<float*>(bytes.get()) + weight_offsets_[vector]);
      });
      return ir::PrepackedWeight{bytes, size};
    });
  }

  const float* weights_of(size_t filter_vector) const {
    return reinterpret_cast<const float*>(weights_.get()) + weight_offsets_[filter_vector];
  }

  void run_round(const KernelCall& call, const Epilogue& epilogue, size_t first_bundle,
                 size_t bundles) const {
    const auto bundle_at = [&](size_t place) {
      const size_t begin = problem_.tiles() * (first_bundle + place) / bundles_;
      const size_t end = problem_.tiles() * (first_bundle + place + 1) / bundles_;
      return fft::Bundle{begin, end - begin,
                         reinterpret_cast<float*>(call.scratch) + place * bundle_floats()};
    };
    const size_t tiles = bundle_tiles();
    const size_t vectors = problem_.channel_vectors();
    for_each_task(call, bundles * vectors * tiles, [&](size_t task, float* scratch) {
      const fft::Bundle bundle = bundle_at(task / tiles / vectors);
      if (task % tiles < bundle.tiles)
        convolver_->transform_tile(call.input<float>(0), bundle, task % tiles, task / tiles % vectors,
                                   scratch);
    });
    for_each_task(call, problem_.filter_vectors() * bundles, [&](size_t task, float* scratch) {
      const size_t vector = task / bundles;
      convolver_->convolve_bundle(bundle_at(task % bundles), vector, weights_of(vector), epilogue_.biases(),
                                  epilogue, scratch);
    });
  }

  void for_each_task(const KernelCall& call, size_t tasks,
                     absl::FunctionRef<void(size_t, float*)> body) const {
    Tasks(tasks, workers_).run([&](size_t task, size_t thread) {
      body(task, reinterpret_cast<float*>(call.scratch) + round_floats() + thread * thread_floats_);
    });
  }

  fft::Problem problem_;
  std::unique_ptr<const fft::Convolver> convolver_;
  OutlierGuard guard_;
  Workers workers_;
  size_t bundles_ = 0;  // A depthwise convolution has none.
  size_t bundles_per_round_ = 0;
  size_t thread_floats_;
  std::vector<size_t> weight_offsets_;
  std::shared_ptr<const std::byte> weights_;
};

std::optional<LayoutOffer> offer_fft(const Node& node, Layout region, const KernelContext& context) {
  const auto convolution = convolution_of(node, region);
  const auto problem = convolution ? problem_of(*convolution) : std::nullopt;
  if (!problem) return std::nullopt;
  const size_t threads = context.workers.threads();
  return convolution->offer(node, region,
                            fft_cost(*problem, total_depth(*problem), threads) +
                                microseconds(convolution->common_work(), threads, threads));
}

KernelPtr make_fft(const Node& node, const KernelContext& context) {
  const Convolution convolution = *convolution_of(node, node.output()->type().layout());
  return std::make_unique<FftKernel>(convolution, *problem_of(convolution), context);
}

}  // namespace

const KernelDef kFftConv{
    .algorithm = "fft", .offer = offer_fft, .make = make_fft, .has_blocks = true, .is_transform = true};

}  // namespace graphopt::cpu
