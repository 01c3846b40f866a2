#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

// An exact int8 GEMM of operands that are known only at run time. It packs them for the microkernel in
// gemm.h.

namespace graphopt::cpu::int8 {

/// A parameter of each row of A, or of each column of B. With a step of 0, all share one.
template <class T>
struct PerLine {
  const T* data = nullptr;
  size_t step = 0;

  PerLine from(size_t line) const { return {data + line * step, step}; }
  T operator[](size_t line) const { return data != nullptr ? data[line * step] : 0; }
};

/// A row-major matrix of bytes.
struct Factor {
  const uint8_t* data;
  size_t row_step;
  bool is_signed;
  PerLine<uint8_t> zeros;
  PerLine<float> scales;
};

struct QuantizedResult {
  float scale;
  uint8_t zero;
  bool is_signed;
  PerLine<int32_t> biases;  ///< For each row, in units of the sums.
};

struct UnpackedProduct {
  Factor a;
  Factor b;
  size_t rows;
  size_t depth;
  size_t columns;
  std::byte* result;
  size_t result_step;  ///< In elements.

  /// Without it, the results are the int32 sums, which wrap around.
  std::optional<QuantizedResult> quantized;
};

/// The bytes of one packed row of A. All rows together must take less than 4 GiB.
size_t packed_row_bytes(size_t depth);

size_t unpacked_scratch_bytes(size_t rows, size_t depth);

void multiply_unpacked(const UnpackedProduct& product, std::byte* scratch);

}  // namespace graphopt::cpu::int8
