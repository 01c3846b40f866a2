#include "gpu/codegen/dialect.h"

#include <algorithm>
#include <set>

#include "base/format.h"
#include "base/hash.h"
#include "gpu/codegen/scalars.h"

// A kernel's body is written in what C99 and C++ share, with the math functions that both dialects overload
// for float, the vectors float4 and uint4, and the words that these preludes define. Its parameters are the
// pointers p0, p1 and so on and the sizes n0, n1 and so on, and its grid has one dimension. A
// rounded_product() is never contracted with a sum, and maximum() and minimum() keep a NaN.

namespace graphopt::gpu {
namespace {

constexpr std::string_view kCudaPrelude = R"(// A tensor may not depend on a counter that its kernel keeps.
#pragma nv_diag_suppress declared_but_not_referenced

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef unsigned short f16;

#define GLOBAL
#define LOCAL
#define SHARED __shared__ __align__(16)
#define FUNCTION __device__ __forceinline__
#define GROUP blockIdx.x
#define ITEM threadIdx.x
#define BARRIER() __syncthreads()
#define RAISE(flag) atomicOr(flag, 1)

#define magnitude(x) ((x) > 0 ? (u64)(x) : -(u64)(x))
FUNCTION float rounded_product(float a, float b) { return __fmul_rn(a, b); }
FUNCTION float as_float(u32 bits) { return __uint_as_float(bits); }
FUNCTION u32 as_uint(float value) { return __float_as_uint(value); }
#define short_quad make_ushort4
FUNCTION float4 quad(float x, float y, float z, float w) { return make_float4(x, y, z, w); }
FUNCTION float4 add_product(float4 sum, float a, float4 b) {
  return quad(sum.x + a * b.x, sum.y + a * b.y, sum.z + a * b.z, sum.w + a * b.w);
}

FUNCTION float widen(f16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
FUNCTION f16 narrow(float value) {
  f16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
FUNCTION float round_to_half(float value) { return widen(narrow(value)); }
FUNCTION float load_half(const f16* p) { return widen(*p); }
FUNCTION void store_half(f16* p, float value) { *p = narrow(value); }
FUNCTION float4 load_half4(const f16* p) {
  const ushort4 bits = *(const ushort4*)p;
  return quad(widen(bits.x), widen(bits.y), widen(bits.z), widen(bits.w));
}
FUNCTION void store_half4(f16* p, float4 v) {
  *(ushort4*)p = make_ushort4(narrow(v.x), narrow(v.y), narrow(v.z), narrow(v.w));
}
)";

constexpr std::string_view kOpenClPrelude = R"(typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
#define f16 half

#define GLOBAL __global
#define LOCAL __local
#define SHARED __local __attribute__((aligned(16)))
#define FUNCTION static inline
#define GROUP ((u32)get_group_id(0))
#define ITEM ((u32)get_local_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define RAISE(flag) atomic_or(flag, 1)

#define magnitude(x) abs(x)
#define quad(x, y, z, w) ((float4)(x, y, z, w))
#define short_quad(x, y, z, w) ((ushort4)(x, y, z, w))
#define add_product(sum, a, b) ((sum) + (a) * (b))
FUNCTION float rounded_product(float a, float b) {
#pragma OPENCL FP_CONTRACT OFF
  return a * b;
}

FUNCTION float round_to_half(float value) {
  u16 bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return vload_half(0, (const half*)&bits);
}
#define load_half(p) vload_half(0, p)
#define store_half(p, value) vstore_half_rte(value, 0, p)
#define load_half4(p) vloada_half4(0, p)
#define store_half4(p, value) vstorea_half4_rte(value, 0, p)
)";

constexpr std::string_view kCommonPrelude = R"(
#define load_float4(p) (*(GLOBAL const float4*)(p))
#define store_float4(p, value) (*(GLOBAL float4*)(p) = (value))

// Adding just under half a unit, and the lowest bit that is kept, rounds to even. That could carry out of a NaN.
typedef u16 bf16;
FUNCTION float from_bfloat(bf16 bits) { return as_float((u32)bits << 16); }
FUNCTION bf16 to_bfloat(float value) {
  const u32 bits = as_uint(value);
  return (bf16)((value != value ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
}
FUNCTION float load_bfloat(GLOBAL const bf16* p) { return from_bfloat(*p); }
FUNCTION void store_bfloat(GLOBAL bf16* p, float value) { *p = to_bfloat(value); }
FUNCTION float4 load_bfloat4(GLOBAL const bf16* p) {
  const ushort4 bits = *(GLOBAL const ushort4*)p;
  return quad(from_bfloat(bits.x), from_bfloat(bits.y), from_bfloat(bits.z), from_bfloat(bits.w));
}
FUNCTION void store_bfloat4(GLOBAL bf16* p, float4 v) {
  *(GLOBAL ushort4*)p = short_quad(to_bfloat(v.x), to_bfloat(v.y), to_bfloat(v.z), to_bfloat(v.w));
}

FUNCTION float maximum(float a, float b) { return a < b || b != b ? b : a; }
FUNCTION float minimum(float a, float b) { return b < a || b != b ? b : a; }
FUNCTION i64 saturate_i64(float x) {
  const float limit = 9223372036854775808.0f;
  return x != x ? 0 : x >= limit ? (i64)0x7ffffffffffffffful : (i64)fmax(x, -limit);
}
FUNCTION u64 saturate_u64(float x) {
  return x >= 18446744073709551616.0f ? 0xfffffffffffffffful : x > 0.0f ? (u64)x : (u64)saturate_i64(x);
}
FUNCTION i64 integer_power(i64 base, i64 exponent) {
  u64 result = exponent >= 0 || base == 1 || base == -1, square = base;
  for (u64 bits = exponent; bits != 0; bits >>= 1, square *= square) result *= bits & 1 ? square : 1;
  return result;
}
)";

/// quotient() and root() are correctly rounded. A driver that cannot promise that of `/` and sqrt() defines
/// DIVIDES_ROUGHLY; they then work on the significands as integers, whose lowest bit notes a remainder.
constexpr std::string_view kDivisionPrelude = R"(
#ifndef DIVIDES_ROUGHLY
#define quotient(a, b) ((float)(a) / (float)(b))
#define root(x) sqrt((float)(x))
#else
FUNCTION float nearest_float(u64 bits, int exponent) {
  const int dropped = max(40 - (int)clz(bits), -149 - exponent);
  if (dropped > 62) return 0.0f;
  const u64 odd = (bits >> dropped) & 1;
  return ldexp((float)((bits + ((u64)1 << (dropped - 1)) - 1 + odd) >> dropped), exponent + dropped);
}
FUNCTION u64 significand(float x, int* exponent) { return (u64)(frexp(fabs(x), exponent) * 16777216.0f); }
FUNCTION float quotient(float a, float b) {
  if (!isfinite(a) || !isfinite(b) || a == 0.0f || b == 0.0f) return a / b;
  int up, down;
  const u64 top = significand(a, &up) << 39, bottom = significand(b, &down);
  const float size = nearest_float(top / bottom | (top % bottom != 0), up - down - 39);
  return (a < 0.0f) != (b < 0.0f) ? -size : size;
}
FUNCTION float root(float x) {
  if (!isfinite(x) || x <= 0.0f) return sqrt(x);
  int exponent;
  u64 square = significand(x, &exponent);
  const int shift = 26 + (exponent & 1);
  square <<= shift;
  u64 side = (u64)sqrt((float)square);
  while (side * side > square) --side;
  while ((side + 1) * (side + 1) <= square) ++side;
  return nearest_float(side << 1 | (side * side != square), (exponent - 24 - shift) / 2 - 1);
}
#endif
)";

/// x / d and x % d for any u32, where shift is ceil(log2(d)) and multiplier is 2^32 * (2^shift - d) / d + 1.
constexpr std::string_view kFreeDivisorPrelude = R"(
FUNCTION u32 over(u32 x, u32 multiplier, u32 shift) { return (u32)((((u64)x * multiplier >> 32) + x) >> shift); }
FUNCTION u32 modulo(u32 x, u32 d, u32 multiplier, u32 shift) { return x - over(x, multiplier, shift) * d; }
)";

bool has_free_divisor(const Launch* launch) {
  const std::string& body = std::get<GeneratedKernel>(launch->kernel).body;
  return body.find("over(") != std::string::npos || body.find("modulo(") != std::string::npos;
}

/// Everything after the kernel's name.
std::string definition(Dialect dialect, const Launch& launch) {
  const auto& kernel = std::get<GeneratedKernel>(launch.kernel);
  std::vector<std::string> parameters;
  std::string pointers;
  for (size_t i = 0; i < launch.parameters.size(); ++i) {
    const Parameter& parameter = launch.parameters[i];
    const std::string_view qualifier = parameter.access == Access::Read ? "const " : "";
    const std::string type = codegen::stored_type(parameter.element);
    if (dialect == Dialect::Cuda) {
      parameters.push_back(text("{}{}* {}p{}", qualifier, type, kernel.may_alias ? "" : "__restrict__ ", i));
    } else {
      parameters.push_back(text("GLOBAL {0}u8* {1}buffer{2}, u64 offset{2}", qualifier,
                                kernel.may_alias ? "" : "restrict ", i));
      pointers +=
          text("  GLOBAL {0}{1}* p{2} = (GLOBAL {0}{1}*)(buffer{2} + offset{2});\n", qualifier, type, i);
    }
  }
  for (size_t i = 0; i < kernel.sizes.size(); ++i) parameters.push_back(text("const u32 n{}", i));
  return text("({}) {{\n{}{}}}\n", join(parameters, ", "), pointers, kernel.body);
}

size_t group_size_of(const Launch& launch) {
  return std::get<GeneratedKernel>(launch.kernel).grid.group_size[0];
}

}  // namespace

std::string kernel_name(const Launch& launch) {
  const Digest digest = digest_of(text("{} {}", group_size_of(launch), definition(Dialect::Cuda, launch)));
  return text("{}_{:016x}", launch.label, digest.low);
}

std::string program_text(Dialect dialect, std::span<const Launch* const> launches) {
  std::string program(dialect == Dialect::Cuda ? kCudaPrelude : kOpenClPrelude);
  program.append(kCommonPrelude).append(kDivisionPrelude);
  if (std::ranges::any_of(launches, has_free_divisor)) program += kFreeDivisorPrelude;
  std::set<std::string> names;
  for (const Launch* launch : launches) {
    const auto [name, is_new] = names.insert(kernel_name(*launch));
    if (!is_new) continue;
    const size_t size = group_size_of(*launch);
    program += dialect == Dialect::Cuda
                   ? text("\nextern \"C\" __global__ void __launch_bounds__({})\n", size)
                   : text("\n__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void\n", size);
    program += *name + definition(dialect, *launch);
  }
  return program;
}

}  // namespace graphopt::gpu
