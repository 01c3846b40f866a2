#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "gpu/codegen/extent.h"

// How the kernels' language writes element types and numbers.

namespace graphopt::gpu::codegen {

/// The types that are computed in float32.
inline bool is_real(ElementType type) { return type == ElementType::Float32 || type == ElementType::Float16; }

/// Of a view's element type: whether it is loaded as a float32. A bfloat16 is only a way to store one.
inline bool is_stored_real(ElementType type) { return is_real(type) || type == ElementType::BFloat16; }

/// Whether kernels can compute with it. The others they can only move.
bool is_arithmetic(ElementType type);

inline size_t width_of(ElementType type) { return bit_width(type) / 8; }

/// What a pointer to such elements points to.
std::string stored_type(ElementType type);

/// What holds such an element once it is loaded.
std::string value_type(ElementType type);

/// Holds this many bytes, a power of two up to 16, without looking at them.
std::string word_type(size_t bytes);

std::string literal(float value);

/// An extent as a float.
std::string as_real(const Extent& extent);

/// The only element of a tensor of an arithmetic type.
std::string literal(const Tensor& scalar);

}  // namespace graphopt::gpu::codegen
