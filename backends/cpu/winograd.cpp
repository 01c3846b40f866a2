#include "cpu/vector/winograd.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "cpu/algorithm.h"
#include "cpu/layouts.h"
#include "cpu/pointwise.h"
#include "ir/fused.h"
#include "ops/convolution.h"
#include "support/memory.h"

// Winograd convolution as a candidate: when it applies, what it costs, and how its work is cut up.

namespace graphopt::cpu {
namespace {

using winograd::Panel;
using winograd::Problem;

constexpr size_t kMaxSteps = 4;

winograd::Images images_of(const ir::Type& type, Layout layout) {
  const Shape shape = type.shape();
  const int64_t block = layout == Layout::ChannelsLast ? shape[1] : block_size(layout);
  return {shape[2], shape[3], static_cast<size_t>(shape[1]), static_cast<size_t>(block)};
}

std::optional<Problem> problem_of(const Node& node, size_t tile_side, Layout layout) {
  const auto* conv = main_op(node.op()).as<ops::Conv>();
  const ir::Type& result = node.output()->type();
  if (conv == nullptr || conv->group != 1 || !node.input(1)->constant() || layout == Layout::Plain)
    return std::nullopt;
  if (result.element() != ElementType::Float32 || result.rank() != 4) return std::nullopt;
  if (layout != Layout::ChannelsLast && block_size(layout) % winograd::vector_shape().lanes != 0)
    return std::nullopt;

  const ops::WindowGeometry window =
      conv->geometry(node.input(0)->type().shape(), node.input(1)->type().shape());
  const auto fits = [](const ops::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!std::ranges::all_of(window, fits)) return std::nullopt;
  return Problem{tile_side, images_of(node.input(0)->type(), layout), images_of(result, layout),
                 window[0].pad_before, window[1].pad_before};
}

/// The filters in panels of nearly equal width.
std::vector<Panel> panels_of(const Problem& problem) {
  const winograd::VectorShape shape = winograd::vector_shape();
  const size_t vectors = divide_up(problem.output.stored_channels(), shape.lanes);
  const size_t count = divide_up(vectors, shape.panel_vectors);
  std::vector<Panel> panels;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = vectors * i / count;
    panels.push_back({first * shape.lanes, vectors * (i + 1) / count - first});
  }
  return panels;
}

/// For each interpolation point, the factors of a filter's three taps.
std::span<const std::array<float, 3>> filter_transform(size_t tile_side) {
  static constexpr std::array<std::array<float, 3>, 4> kForTwo{
      {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  static constexpr std::array<std::array<float, 3>, 6> kForFour{{{1.0 / 4, 0, 0},
                                                                 {-1.0 / 6, -1.0 / 6, -1.0 / 6},
                                                                 {-1.0 / 6, 1.0 / 6, -1.0 / 6},
                                                                 {1.0 / 24, 1.0 / 12, 1.0 / 6},
                                                                 {1.0 / 24, -1.0 / 12, 1.0 / 6},
                                                                 {0, 0, 1}}};
  if (tile_side == 2) return kForTwo;
  return kForFour;
}

void pack_panel(const float* weights, const Problem& problem, const Panel& panel, size_t width,
                float* packed) {
  const auto transform = filter_transform(problem.tile_side);
  const size_t depth = problem.input.channels;
  const size_t real =
      std::min(width, problem.output.channels - std::min(panel.first_filter, problem.output.channels));
  const auto combine = [](const std::array<float, 3>& factors, const float* rows, size_t length, float* sum) {
    for (size_t i = 0; i < length; ++i)
      sum[i] = factors[0] * rows[i] + factors[1] * rows[length + i] + factors[2] * rows[2 * length + i];
  };
  std::vector<float> taps(9 * width);  // [y][x][filter]
  std::vector<float> row(3 * width);
  for (size_t channel = 0; channel < depth; ++channel) {
    for (size_t filter = 0; filter < real; ++filter) {
      const float* kernel = weights + ((panel.first_filter + filter) * depth + channel) * 9;
      for (size_t tap = 0; tap < 9; ++tap) taps[tap * width + filter] = kernel[tap];
    }
    size_t point = 0;
    for (const auto& down : transform) {
      combine(down, taps.data(), row.size(), row.data());
      for (const auto& across : transform)
        combine(across, row.data(), width, packed + (point++ * depth + channel) * width);
    }
  }
}

/// The transform rounds, so the original cannot be rebuilt from this form.
ir::PackedForm pack(const Tensor& weights, const Problem& problem, std::span<const Panel> panels,
                    Workers workers) {
  const winograd::VectorShape shape = winograd::vector_shape();
  const size_t per_filter = problem.points() * problem.input.channels;
  const size_t prefetched = 2 * shape.panel_vectors * shape.lanes * problem.input.channels;
  const size_t size =
      (round_up(problem.output.stored_channels(), shape.lanes) * per_filter + prefetched) * sizeof(float);
  const auto bytes = allocate_bytes(size);
  workers.run(panels.size(), [&](size_t i) {
    pack_panel(weights.data<float>(), problem, panels[i], panels[i].vectors * shape.lanes,
               reinterpret_cast<float*>(bytes.get()) + panels[i].first_filter * per_filter);
  });
  return {bytes, size};
}

size_t second_level_cache_bytes() {
  constexpr size_t kUsual = size_t{512} << 10;
  static const int64_t reported = ::sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : kUsual;
}

/// As many tiles as leave half of the second-level cache to the weights that stream through it. Each block
/// reads all weights, so there are never very few.
size_t tiles_per_block(const Problem& problem) {
  const size_t rows = winograd::vector_shape().tile_rows;
  const size_t fitting =
      second_level_cache_bytes() / 2 / (winograd::scratch_floats(problem, rows) * sizeof(float));
  return std::clamp<size_t>(fitting, 3, 8) * rows;
}

class WinogradKernel final : public target::Kernel {
 public:
  WinogradKernel(const Node& node, const Problem& problem, Workers workers)
      : problem_(problem),
        panels_(panels_of(problem)),
        steps_(*epilogue_steps(node)),
        has_bias_(main_input(node, 2) != nullptr),
        tiles_(node.output()->dims()[0].value() * problem.tiles_per_image()),
        workers_(workers) {
    // Threads take blocks of tiles where there are enough, and else share out the panels too.
    const size_t threads = workers.threads();
    blocks_ = divide_up(tiles_, tiles_per_block(problem));
    if (blocks_ < 2 * threads && panels_.size() > 1)
      groups_ = std::min(panels_.size(), threads / std::gcd(blocks_, threads));
    if (groups_ == 1) blocks_ = std::min(round_up(blocks_, threads), tiles_);

    scratch_floats_ = winograd::scratch_floats(problem, divide_up(tiles_, blocks_));
    info_ = {.name = text("vector:winograd_{0}x{0}", problem.tile_side),
             .scratch_bytes = std::min(threads, blocks_ * groups_) * scratch_floats_ * sizeof(float),
             .held_inputs = {1}};
    const std::string key =
        text("{}:{}:{}", info_.name, problem.output.stored_channels(), winograd::vector_shape().lanes);
    weights_ = node.input(1)->constant()->packed(
        key, [&](const Tensor& plain) { return pack(plain, problem, panels_, workers); });
  }

  void run(const KernelCall& call) const override {
    std::array<winograd::Step, kMaxSteps> epilogue{};
    std::ranges::transform(steps_, epilogue.begin(), [&](const PointwiseStep& step) {
      return winograd::Step{step.function,
                            step.function.is_binary() ? call.input<float>(step.operand) : nullptr};
    });
    const size_t tasks = blocks_ * groups_;
    std::atomic<size_t> next{0};
    workers_.run(std::min<size_t>(workers_.threads(), tasks), [&](size_t slot) {
      for (size_t task = next++; task < tasks; task = next++) {
        const auto [first_tile, tile_count] = share(tiles_, blocks_, task / groups_);
        const auto [first_panel, panel_count] = share(panels_.size(), groups_, task % groups_);
        winograd::run(problem_, {.input = call.input<float>(0),
                                 .weights = reinterpret_cast<const float*>(weights_.get()),
                                 .bias = has_bias_ ? call.input<float>(2) : nullptr,
                                 .epilogue = std::span(epilogue).first(steps_.size()),
                                 .output = call.output<float>(),
                                 .first_tile = first_tile,
                                 .tile_count = tile_count,
                                 .panels = std::span(panels_).subspan(first_panel, panel_count),
                                 .scratch = reinterpret_cast<float*>(call.scratch) + slot * scratch_floats_});
      }
    });
  }

 private:
  /// The start and the length of one of `parts` nearly equal parts.
  static std::pair<size_t, size_t> share(size_t total, size_t parts, size_t part) {
    return {total * part / parts, total * (part + 1) / parts - total * part / parts};
  }

  Problem problem_;
  std::vector<Panel> panels_;
  std::vector<PointwiseStep> steps_;
  bool has_bias_;
  size_t tiles_;
  size_t blocks_;
  size_t groups_ = 1;
  size_t scratch_floats_;
  std::shared_ptr<const std::byte> weights_;
  Workers workers_;
};

/// The products and the transforms, or the arrival of the enlarged weights if that takes longer: in a whole
/// model they come from main memory.
double cost(const Problem& problem, size_t batch) {
  constexpr double kTransformCost = 12;  // For each point of a channel, in multiply-adds.
  constexpr double kColdBytesPerMicrosecond = 16'000;
  const size_t lanes = winograd::vector_shape().lanes;
  const auto depth = static_cast<double>(problem.input.channels);
  const auto filters = static_cast<double>(round_up(problem.output.stored_channels(), lanes));
  const double transformed = static_cast<double>(round_up(problem.input.channels, lanes)) + filters;
  const auto points = static_cast<double>(problem.points());
  const double work = static_cast<double>(batch * problem.tiles_per_image()) * points *
                      (depth * filters + kTransformCost * transformed);
  return std::max(work / kMultiplyAddsPerMicrosecond,
                  points * depth * filters * sizeof(float) / kColdBytesPerMicrosecond);
}

template <size_t kTileSide>
std::optional<LayoutOffer> offer(const Node& node, Layout region, Workers /*workers*/) {
  const auto problem = problem_of(node, kTileSide, region);
  const auto steps = problem ? epilogue_steps(node) : std::nullopt;
  if (!steps || steps->size() > kMaxSteps) return std::nullopt;
  const ir::Type& result = node.output()->type();
  LayoutOffer offer =
      offer_through(node, region, cost(*problem, result.dims()[0].value()) + writing_cost(result, region));
  for (const PointwiseStep& step : *steps) {
    if (!step.function.is_binary()) continue;
    if (step.operand_first || node.input(step.operand)->dims() != result.dims()) return std::nullopt;
    offer.inputs[step.operand] = region;
  }
  return offer;
}

template <size_t kTileSide>
KernelPtr lower(const Node& node, Schedule schedule) {
  return std::make_unique<WinogradKernel>(node, *problem_of(node, kTileSide, node.output()->type().layout()),
                                          schedule.workers);
}

}  // namespace

const Algorithm kWinograd2x2{"winograd_2x2", offer<2>, lower<2>};
const Algorithm kWinograd4x4{"winograd_4x4", offer<4>, lower<4>};

}  // namespace graphopt::cpu
