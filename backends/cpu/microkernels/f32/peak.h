#pragma once

#include <cstddef>

namespace graphopt::cpu {

/// Keeps the float32 multipliers busy for a moment. Returns how many multiply-adds it did.
size_t repeat_multiply_adds();

}  // namespace graphopt::cpu
