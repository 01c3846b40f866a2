#pragma once

#include <graphopt/frame.h>

namespace graphopt {

inline bool is_nv12(PixelFormat pixels) { return pixels >= PixelFormat::Nv12; }

/// Of a pixel once it is decoded.
inline size_t colours_of(PixelFormat pixels) { return pixels == PixelFormat::Grey ? 1 : 3; }

/// The distance between rows. It checks the format.
size_t pitch_of(const FrameFormat& format);

/// With Y = gain * (luma - black), and U and V less 128: R = Y + red_v V, G = Y + green_u U + green_v V, and
/// B = Y + blue_u U, each clamped to a byte's range.
struct YuvMatrix {
  float black;
  float gain;
  float red_v;
  float green_u;
  float green_v;
  float blue_u;
};

YuvMatrix yuv_matrix(PixelFormat pixels);

}  // namespace graphopt
