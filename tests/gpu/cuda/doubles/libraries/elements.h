#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace graphopt::test::doubles {

/// A tensor's memory, as float32, as halves or, to be read, as signed bytes.
struct Elements {
  void* start;
  bool is_half;
  bool is_byte = false;

  size_t width() const { return is_byte ? 1 : is_half ? 2 : 4; }

  float get(int64_t index) const {
    if (is_byte) return static_cast<int8_t*>(start)[index];
    return is_half ? static_cast<float>(static_cast<_Float16*>(start)[index])
                   : static_cast<float*>(start)[index];
  }

  void set(int64_t index, float value) const {
    if (is_half) {
      static_cast<_Float16*>(start)[index] = static_cast<_Float16>(value);
    } else {
      static_cast<float*>(start)[index] = value;
    }
  }
};

/// What a tensor core keeps of a float32 factor.
inline float to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000U) & ~0x1fffU);
}

}  // namespace graphopt::test::doubles
