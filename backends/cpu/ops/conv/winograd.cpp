#include <algorithm>
#include <cmath>

#include "cpu/microkernels/f32/toom_cook.h"
#include "cpu/ops/conv/winograd_blocks.h"
#include "cpu/ops/conv/winograd_kernel.h"

// Winograd convolution: when it applies, and its cost.

namespace graphopt::cpu {
namespace {

using winograd::Tiling;

bool has_transforms(const Tiling& tiling) {
  constexpr size_t kMostPhases = 16;
  const auto& [input, output, down, across] = tiling;
  const auto suits = [](const winograd::Axis& axis) { return axis.stride == 1 || axis.dilation == 1; };
  const winograd::Axis& axis = tiling.along();
  return (tiling.is_line() || (down.kernel == across.kernel && down.stride == across.stride)) &&
         suits(down) && suits(across) && tiling.phases() <= kMostPhases && axis.taps >= 2 &&
         axis.span() >= winograd::kFewestPoints && axis.span() <= winograd::kMostPoints;
}

/// The relative error grows with the root of the number of terms. It is held to half of a layer's bound.
bool is_precise_enough(const Convolution& convolution, const Tiling& tiling) {
  constexpr double kErrorOfOneTerm = 2e-8;
  constexpr size_t kTermsOfTransforms = 16;
  constexpr double kBound = 1e-5;
  const double terms = product_of(convolution.group_channels() * tiling.phases() + kTermsOfTransforms);
  const double growth = winograd::points_of(tiling.along().span()).error_growth;
  return (tiling.is_line() ? std::sqrt(growth) : growth) * kErrorOfOneTerm * std::sqrt(terms) <= kBound;
}

/// Each algorithm has weights of its own, and each class of sizes chooses anew. So a node with free sizes has
/// a usual choice, which follows from its filters alone, and a class takes another only for a clear gain.
/// Returns the factor on this tile's cost that brings that about.
double bias_for_free_sizes(const Convolution& convolution, const Tiling& tiling) {
  constexpr double kMargin = 1.25;
  constexpr size_t kNarrowLayer = size_t{64} * 64;  // Those have large images, and their weights are small.
  constexpr size_t kSideOfWideLayers = 4;
  constexpr size_t kFewestChannels = 16;  // With fewer, the transforms outweigh the GEMMs.
  const bool is_narrow = convolution.group_channels() * convolution.output.channels < kNarrowLayer;
  const winograd::Axis& axis = tiling.along();
  const size_t usual_side =
      std::min(is_narrow || tiling.is_line() ? winograd::kLargestTile : kSideOfWideLayers,
               winograd::kMostPoints + 1 - axis.taps);
  const bool usually_gains =
      !tiling.is_line() && tiling.phases() == 1 && axis.taps >= 3 &&
      std::min(convolution.group_channels(), convolution.group_filters()) >= kFewestChannels;
  return (axis.side == usual_side ? 1 : kMargin) / (usually_gains ? kMargin : 1);
}

template <size_t kSide>
std::optional<LayoutOffer> offer_winograd(const Node& node, Layout region, const KernelContext& context) {
  const auto problem = convolution_of(node, region);
  if (!problem) return std::nullopt;
  const Tiling tiling{*problem, kSide};
  if (!has_transforms(tiling) || !is_precise_enough(*problem, tiling)) return std::nullopt;
  const winograd::Products products(*problem, kSide);
  // The tiles of a dilated layer interleave, and so fill a larger one.
  const auto& [input, output, down, across] = tiling;
  const size_t tiles = node.is_static() ? tiling.tiles()
                                        : down.dilation * across.dilation *
                                              problem->window->expected_tiles(down.side * down.dilation,
                                                                              across.side * across.dilation);
  const winograd::Blocks blocks(products, tiles, context.block_scale, context.workers.threads());
  Work other = problem->common_work(*problem);
  other.fma_cycles += problem->memory_price(products.weight_floats);
  const double bias = node.is_static() ? 1 : bias_for_free_sizes(*problem, tiling);
  return problem->offer(node, region, bias * blocks.cost(other));
}

template <size_t kSide>
KernelPtr make_winograd(const Node& node, const KernelContext& context) {
  return make_winograd_kernel(*convolution_of(node, node.output()->type().layout()), kSide, context);
}

template <size_t kSide>
constexpr KernelDef winograd_with_side(std::string_view algorithm) {
  return {.algorithm = algorithm,
          .offer = offer_winograd<kSide>,
          .make = make_winograd<kSide>,
          .has_blocks = true,
          .is_transform = true,
          .takes_free_sizes = true};
}

}  // namespace

const KernelDef kWinograd2x2 = winograd_with_side<2>("winograd_2x2");
const KernelDef kWinograd3x3 = winograd_with_side<3>("winograd_3x3");
const KernelDef kWinograd4x4 = winograd_with_side<4>("winograd_4x4");
const KernelDef kWinograd5x5 = winograd_with_side<5>("winograd_5x5");
const KernelDef kWinograd6x6 = winograd_with_side<6>("winograd_6x6");

}  // namespace graphopt::cpu
