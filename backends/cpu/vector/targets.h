#pragma once

// Included before Highway. Each vector file is compiled for the baseline, AVX2 and AVX-512, or for NEON, and
// the best is chosen at run time. The other targets would add compile time and no speed.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_NEON_BF16)
