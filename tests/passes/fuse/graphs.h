#pragma once

#include <string>
#include <string_view>

#include "base/format.h"

namespace graphopt::test {

/// Most graphs here start from an image with two channels, and may use these constants.
inline std::string on_image(std::string_view nodes) {
  return text(R"(
    input %x: float32[N,2,4,4]
    %w = float32[2,2,3,3]{{...}}
    %scale = float32[2]{{1.5,-2}}  %shift = float32[2]{{0.5,-1}}
    %mean = float32[2]{{0.25,-0.5}}  %variance = float32[2]{{0.5,2}}
    %per_channel = float32[2,1,1]{{-2,3}}
    {})",
              nodes);
}

}  // namespace graphopt::test
