#pragma once

#include <array>

#include "cpu/microkernels/f32/paired_gemm.h"

// One level of Strassen's algorithm on the paired GEMM's tile: seven products for the quadrants' eight. The
// halves are neighbouring tiles of rows, two panels, and the halves of a block of the depth. Both operands
// are packed anyway, so their sums are formed on the way and no weights are added. They are sums of scaled
// rows and columns, so a large row cannot drown a small one.

namespace graphopt::cpu::strassen {

/// For a block of A with so many rows, and an even number of chunks.
size_t packed_floats(size_t rows, size_t chunks);

/// As paired::pack_a().
void pack_a(const gemm::MatrixA& a, paired::Scales of_depth, float* packed);

/// Two panels' blocks, which share A and the scales of the depth. Their sums have whole pairs of tiles, and
/// `start` is either a bias or those sums.
using Blocks = std::array<paired::Block, 2>;

/// Without a result, a panel's sums are left in their room.
void multiply(const Blocks& blocks, const std::array<const gemm::Result*, 2>& results);

}  // namespace graphopt::cpu::strassen
