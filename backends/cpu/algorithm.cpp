#include "cpu/algorithm.h"

#include <array>

namespace graphopt::cpu {

std::span<const Algorithm* const> algorithms() {
  static constexpr std::array kAll{&kDirectConvolution, &kDirectProduct, &kWinograd2x2, &kWinograd4x4};
  return kAll;
}

}  // namespace graphopt::cpu
