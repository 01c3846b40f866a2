#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/f32/gemm.h"

// GEMMs of float32 activations and weights that stay narrow in memory. One row is bound by the reading of the
// weights, so it unpacks them in registers. More rows share a panel that is unpacked to float32.

namespace graphopt::cpu::narrow {

enum class Format : uint8_t { Float16, BFloat16, Bits2, Bits4, Bits8 };

/// A panel of 16-bit floats lies as [row][column]. One of codes lies as [word][column], where a word of 32
/// bits has a column's next few rows, the first in its low bits. Their scales and zero points are
/// [block][column].
struct Panel {
  Format format;
  size_t vectors;
  const std::byte* data;
  size_t block_rows = 0;
  const float* scales = nullptr;
  const float* zeros = nullptr;  ///< Null for the middle code.
};

/// Codes are unpacked in runs of so many rows.
inline constexpr size_t kRun = 16;

/// The microkernels of one format.
struct Microkernels {
  /// Writes a gemm::PanelB of some rows. For codes, `first` is a multiple of kRun, and it fills the last run.
  void (*unpack)(const Panel& panel, size_t first, size_t rows, float* to);

  /// `a` is padded with zeros to whole runs.
  void (*multiply_row)(const Panel& panel, const float* a, size_t depth, const float* bias,
                       const gemm::Result& result);
};

const Microkernels& microkernels(Format format);

/// Whether a format of 16 bits holds all these numbers exactly. None of them is then NaN.
bool holds(Format format, const float* numbers, size_t count);

/// Stores whole vectors of floats in such a format.
void shorten(Format format, const float* from, size_t count, std::byte* to);

}  // namespace graphopt::cpu::narrow
