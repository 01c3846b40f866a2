#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "cpu/select/family.h"

namespace graphopt::cpu {

/// How a kernel cuts up its work. For an algorithm with blocks it changes the time, and no bit of the result.
struct Schedule {
  Workers workers;

  /// Scales the blocks that the cost model sizes for the cache.
  double block_scale = 1;

  /// Whether what only a wild input needs is made beforehand too, so that no run allocates.
  bool is_strict = false;
};

/// One of the competing ways to run a convolution or a matrix product. Its functions mean what those of a
/// KernelFamily do; an offer's cost is the step's time on these workers, with weights that are not in cache.
struct Algorithm {
  /// As options and reports spell it. The forms of one algorithm for different ops share it.
  std::string_view name;

  std::optional<LayoutOffer> (*offer)(const Node& node, Layout region, Workers workers);
  KernelPtr (*lower)(const Node& node, Schedule schedule);

  /// Whether Schedule::block_scale makes a difference.
  bool has_blocks = true;

  /// Whether it rounds a transform of its input, which turns exact zeros and whole numbers into noise.
  bool is_transform = false;
};

extern const Algorithm kDepthwise;
extern const Algorithm kDirectConvolution;
extern const Algorithm kDirectProduct;
extern const Algorithm kFftConvolution;
extern const Algorithm kIntegerDepthwise;
extern const Algorithm kIntegerDirect;
extern const Algorithm kIntegerLowering;
extern const Algorithm kIntegerWinograd;
extern const Algorithm kLowering;
extern const Algorithm kStackedProduct;
extern const Algorithm kWinograd2x2;
extern const Algorithm kWinograd3x3;
extern const Algorithm kWinograd4x4;
extern const Algorithm kWinograd5x5;
extern const Algorithm kWinograd6x6;

/// Every algorithm. Of two with equal costs, the earlier is taken.
std::span<const Algorithm* const> algorithms();

}  // namespace graphopt::cpu
