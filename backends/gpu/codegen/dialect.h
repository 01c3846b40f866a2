#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "gpu/common/launch.h"

namespace graphopt::gpu {

/// How a kernel takes each parameter:
///   - in CUDA C++, as a pointer. The kernel is extern "C" and includes no header.
///   - in OpenCL C 1.2, as two arguments: a buffer, and a ulong offset into it in bytes.
/// Each of its sizes follows as an unsigned 32-bit integer.
enum class Dialect : uint8_t { Cuda, OpenCl };

/// The most that a generated kernel asks of a device.
inline constexpr size_t kMaxGroupSize = 256;
inline constexpr size_t kMaxLocalBytes = size_t{32} << 10;

/// The bytes of arguments that OpenCL promises, and those that a parameter takes there.
inline constexpr size_t kMaxArgumentBytes = 1024;
inline constexpr size_t kPointerArgumentBytes = 16;

/// The label and a digest. Two generated launches have one name exactly when one kernel serves both.
std::string kernel_name(const Launch& launch);

/// One program that holds each of these generated kernels once.
std::string program_text(Dialect dialect, std::span<const Launch* const> launches);

}  // namespace graphopt::gpu
