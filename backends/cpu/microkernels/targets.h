#pragma once

// Included before Highway. Each microkernel file is compiled for the baseline, AVX2, and AVX-512 with and
// without VNNI, or for NEON without its cryptography, and the best is chosen at run time. The other targets
// would add compile time and no speed.
//
// All files must have the same set: Highway's dispatch is an inline function that depends on it, and an
// unoptimized build keeps one copy of that function for the whole library.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_NEON | HWY_NEON_BF16)
