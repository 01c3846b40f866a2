#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/generator/random_stream.h"

namespace graphopt::cpu {

/// generate_blocks() rounds its count up to a multiple of at most this.
inline constexpr size_t kPhiloxGranule = 16;

/// Writes the words of the stream's blocks from number `first` on.
void generate_blocks(const ops::RandomStream& stream, uint64_t first, size_t count, uint32_t* words);

}  // namespace graphopt::cpu
