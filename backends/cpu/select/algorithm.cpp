#include "cpu/select/algorithm.h"

#include <array>

namespace graphopt::cpu {

std::span<const Algorithm* const> algorithms() {
  static constexpr std::array kAll{&kDepthwise,       &kLowering,      &kStackedProduct, &kDirectConvolution,
                                   &kDirectProduct,   &kWinograd2x2,   &kWinograd3x3,    &kWinograd4x4,
                                   &kWinograd5x5,     &kWinograd6x6,   &kFftConvolution, &kIntegerDepthwise,
                                   &kIntegerLowering, &kIntegerDirect, &kIntegerWinograd};
  return kAll;
}

}  // namespace graphopt::cpu
