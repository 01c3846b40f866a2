#include "tools/quantize/blocks.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "base/rounding.h"
#include "ir/builder.h"
#include "ir/clone.h"
#include "ops/data_movement/slicing.h"
#include "tensor/elements.h"

namespace graphopt::tools {
namespace {

/// The values that a block's codes stand for: (code - zero) * scale.
struct BlockGrid {
  double scale = 1;
  double zero = 0;
  double last_code = 0;

  double steps_to(double x) const { return std::rint(std::clamp(x / scale, -zero, last_code - zero)); }
  double squared_error(double x) const { return std::pow(x - steps_to(x) * scale, 2); }
};

/// Weighted least squares. Unweighted, a fit clips the largest weights, on which a model depends most.
class GridFit {
 public:
  explicit GridFit(std::span<const double> block)
      : block_(block),
        rms_(std::sqrt(sum([](double x) { return x * x; }) / static_cast<double>(block.size()))) {}

  /// The best of a few grids around the one that just spans the block.
  BlockGrid best(int bits) const {
    constexpr std::array kSpareSteps{0.0, -0.6, -0.3, 0.3, 0.6, 0.9};
    const double last_code = (1 << bits) - 1;
    const double least = std::min(0.0, std::ranges::min(block_));
    const double range = std::max(0.0, std::ranges::max(block_)) - least;
    BlockGrid best{.last_code = last_code};
    if (range == 0) return best;
    const double zero = std::rint(-least / range * last_code);
    double least_loss = INFINITY;
    for (const double spare : kSpareSteps) {
      const BlockGrid grid = refitted({range / (last_code + spare), zero, last_code});
      const double loss = sum([&](double x) { return importance(x) * grid.squared_error(x); });
      if (loss < least_loss) {
        least_loss = loss;
        best = grid;
      }
    }
    return best;
  }

 private:
  template <class Term>
  double sum(const Term& term) const {
    return std::transform_reduce(block_.begin(), block_.end(), 0.0, std::plus(), term);
  }

  double importance(double x) const { return rms_ + std::abs(x); }

  /// With the best float32 scale for the codes that the grid gives.
  BlockGrid refitted(BlockGrid grid) const {
    const double along = sum([&](double x) { return importance(x) * grid.steps_to(x) * x; });
    const double norm = sum([&](double x) { return importance(x) * std::pow(grid.steps_to(x), 2); });
    grid.scale = static_cast<float>(std::clamp<double>(along / norm, FLT_MIN, FLT_MAX));
    return grid;
  }

  std::span<const double> block_;
  double rms_;
};

struct BlockedWeights {
  ir::Value* dequantized = nullptr;
  double error = 0;
  int bits = 0;
};

/// Where a filter's `k`th of `count` numbers lies in a matrix.
int64_t index_of(size_t depth_axis, int64_t filters, int64_t filter, int64_t k, int64_t count) {
  return depth_axis == 1 ? filter * count + k : k * filters + filter;
}

/// Whether a Gather looks up the filters as rows. Such a head loses the most by rounding.
bool is_tied_to_embedding(const ir::Graph& graph, const ir::Value& weights, size_t depth_axis) {
  const Tensor reals = weights.constant()->tensor();
  const int64_t depth = reals.shape()[depth_axis];
  const int64_t filters = reals.shape()[1 - depth_axis];
  const auto is_same = [&](const Tensor& table) {
    if (table.type() != reals.type() || table.shape() != Shape{filters, depth}) return false;
    for (int64_t i = 0; i < filters * depth; ++i) {
      const int64_t index = index_of(depth_axis, filters, i / depth, i % depth, depth);
      if (table.data<float>()[i] != reals.data<float>()[index]) return false;
    }
    return true;
  };
  return std::ranges::any_of(graph.nodes(), [&](const ir::Node& node) {
    return node.op().is<ops::Gather>() && node.input(0)->constant() &&
           is_same(node.input(0)->constant()->tensor());
  });
}

BlockedWeights add_in_blocks(ir::Builder& build, const ir::Value& weights, size_t depth_axis, int bits,
                             int64_t block_size) {
  const Tensor reals = weights.constant()->tensor();
  const int64_t depth = reals.shape()[depth_axis];
  const int64_t filters = reals.shape()[1 - depth_axis];
  const int64_t blocks = divide_up(depth, block_size);
  const auto index = [&](int64_t filter, int64_t k, int64_t count) {
    return index_of(depth_axis, filters, filter, k, count);
  };
  std::vector<int64_t> codes(reals.size());
  std::vector<int64_t> zeros(filters * blocks);
  std::vector<double> scales(filters * blocks);
  std::vector<double> block;
  double error = 0;
  double norm = 0;
  for (int64_t b = 0; b < blocks; ++b) {
    const int64_t first = b * block_size;
    block.resize(std::min(block_size, depth - first));
    for (int64_t filter = 0; filter < filters; ++filter) {
      for (int64_t k = 0; k < std::ssize(block); ++k)
        block[k] = reals.data<float>()[index(filter, first + k, depth)];
      const BlockGrid grid = GridFit(block).best(bits);
      scales[index(filter, b, blocks)] = grid.scale;
      zeros[index(filter, b, blocks)] = static_cast<int64_t>(grid.zero);
      for (int64_t k = 0; k < std::ssize(block); ++k) {
        codes[index(filter, first + k, depth)] = static_cast<int64_t>(grid.zero + grid.steps_to(block[k]));
        error += grid.squared_error(block[k]);
        norm += block[k] * block[k];
      }
    }
  }

  const ElementType type = bits == 4 ? ElementType::UInt4 : ElementType::UInt8;
  Shape grids = reals.shape();
  grids[depth_axis] = blocks;
  ops::DequantizeLinear dequantize;
  dequantize.granularity = {static_cast<int64_t>(depth_axis), block_size};
  ir::Value* dequantized =
      build.add(dequantize, {build.constant(make_tensor(type, reals.shape(), codes)),
                             build.constant(make_tensor(ElementType::Float32, grids, scales)),
                             build.constant(make_tensor(type, grids, zeros))});
  dequantized->name = text("{}_dequantized", weights.name);
  return {dequantized, norm > 0 ? std::sqrt(error / norm) : 0, bits};
}

bool is_all_finite(const Tensor& reals) {
  return std::all_of(reals.data<float>(), reals.data<float>() + reals.size(),
                     [](float x) { return std::isfinite(x); });
}

}  // namespace

ir::Graph with_weights_in_blocks(const ir::Graph& graph, const Exclusions& excluded,
                                 const WeightQuantizeOptions& options, QuantizeReport& report) {
  ir::Graph copy;
  ir::Copier copier(copy);
  ir::GraphBuilder build(copy);
  std::map<std::pair<const ir::Value*, size_t>, BlockedWeights> shared;
  for (const ir::Value* input : graph.inputs()) copier.map(input, copy.add_input(input->name, input->type()));
  for (const ir::Node& node : graph.nodes()) {
    const std::optional<size_t> filter_axis = filter_axis_of(node);
    const bool is_product = filter_axis && node.input(1)->type().rank() == 2;
    const bool is_excluded = excluded.contains(&node);
    if (!is_product || is_excluded || !is_all_finite(node.input(1)->constant()->tensor())) {
      if (is_product) {
        report.in_float.push_back({node.name(), std::string(node.op().name()),
                                   is_excluded ? excluded.at(&node) : "its weights are not all finite"});
      }
      copier.copy(node);
      continue;
    }
    BlockedWeights& weights = shared[{node.input(1), *filter_axis}];
    if (weights.dequantized == nullptr) {
      const size_t depth_axis = 1 - *filter_axis;
      const int bits = is_tied_to_embedding(graph, *node.input(1), depth_axis) ? 8 : options.bits;
      weights = add_in_blocks(build, *node.input(1), depth_axis, bits, options.block_size);
    }
    report.layers.push_back({.node = node.name(),
                             .op = std::string(node.op().name()),
                             .error = weights.error,
                             .bits = weights.bits});
    ir::Values inputs;
    for (const ir::Value* input : node.inputs())
      inputs.push_back(inputs.size() == 1 ? weights.dequantized : copier.copy_of(input));
    ir::Value* result = copy.add_node({node.shared_op(), std::move(inputs), 1, node.origins}).output();
    result->name = node.output()->name;
    copier.map(node.output(), result);
  }
  if (report.layers.empty())
    fail(ErrorCode::Unsupported, "it has no float32 MatMul or Gemm with constant weights to quantize");
  for (const auto& [name, value] : graph.outputs()) copy.add_output(name, copier.copy_of(value));
  return copy;
}

}  // namespace graphopt::tools
