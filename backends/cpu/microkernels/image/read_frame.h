#pragma once

#include <cstddef>
#include <cstdint>

#include "io/camera/frame_map.h"

namespace graphopt::cpu {

/// The working memory of read_frame_row(), in floats.
size_t frame_scratch_floats(const FrameMap& map);

/// Writes row `y` of each of the tensor's channels.
void read_frame_row(const FrameMap& map, const uint8_t* bytes, size_t y, float* scratch, float* tensor);

}  // namespace graphopt::cpu
