#pragma once

#include <graphopt/tensor.h>

#include <array>
#include <cstdint>
#include <string_view>

// Noise has no exact zeros, no whole numbers and no wild element, so it hides the faults that those bring
// out.

namespace graphopt::tools {

enum class Probe : uint8_t {
  Mask,     ///< Ones and zeros, with a patch of zeros.
  Zeros,    ///< A patch of them.
  Outlier,  ///< One no-data value.
  NaN,
};

inline constexpr std::array kProbes{Probe::Mask, Probe::Zeros, Probe::Outlier, Probe::NaN};

std::string_view to_string(Probe probe);

/// A changed copy of a floating-point tensor. The seed decides where the patch or the wild element lies.
Tensor probed(const Tensor& tensor, Probe probe, uint32_t seed);

}  // namespace graphopt::tools
