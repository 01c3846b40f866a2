#pragma once

#include <string_view>

namespace graphopt::test {

/// Three convolutions in the QDQ form, with zero points, padding, odd channels, a residual sum and pooling.
/// Its scales are powers of two, so every way of running it gives the same bits.
inline constexpr std::string_view kQuantizedModel = R"(
  input %x: float32[2,3,9,8]
  %xq = QuantizeLinear(%x, float32[]{0.015625}, uint8[]{120})
  %xd = DequantizeLinear(%xq, float32[]{0.015625}, uint8[]{120})
  %w1 = DequantizeLinear(int8[16,3,3,3]{...}, float32[]{0.0625})
  %c1 = Conv(%xd, %w1) {pads=[1,1,1,1]}
  %r1 = Relu(%c1)
  %q1 = QuantizeLinear(%r1, float32[]{0.03125})
  %d1 = DequantizeLinear(%q1, float32[]{0.03125})
  %w2 = DequantizeLinear(int8[16,16,1,1]{...}, float32[]{0.0625}, int8[]{2})
  %c2 = Conv(%d1, %w2)
  %sum = Add(%c2, %d1)
  %q2 = QuantizeLinear(%sum, float32[]{0.0625}, int8[]{-20})
  %d2 = DequantizeLinear(%q2, float32[]{0.0625}, int8[]{-20})
  %pool = MaxPool(%d2) {kernel_shape=[2,2]}
  %q3 = QuantizeLinear(%pool, float32[]{0.0625}, int8[]{-20})
  %d3 = DequantizeLinear(%q3, float32[]{0.0625}, int8[]{-20})
  %w3 = DequantizeLinear(int8[3,16,3,3]{...}, float32[3]{0.25,0.5,0.125}) {axis=0}
  %y = Conv(%d3, %w3, float32[3]{1,-2,0.5}) {strides=[2,2], pads=[1,0,1,1]}
  output %y)";

}  // namespace graphopt::test
