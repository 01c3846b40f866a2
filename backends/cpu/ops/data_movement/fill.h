#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// The element that fills a tensor: the first of a kernel's input, or else a constant, by default zero.
struct FillValue {
  static constexpr size_t kWidestElement = 16;

  size_t bytes;
  std::optional<size_t> input;
  std::array<std::byte, kWidestElement> constant{};

  static FillValue of(const Tensor& scalar);

  const std::byte* in(const KernelCall& call) const { return input ? call.inputs[*input] : constant.data(); }
  void write(const KernelCall& call, std::byte* to, size_t count) const;
};

/// Fills a whole output.
Phase fill_phase(const Operands& operands, size_t output, const FillValue& value, int threads);

}  // namespace graphopt::cpu
