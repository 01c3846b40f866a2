#include "gpu/codegen/scalars.h"

#include <bit>
#include <cmath>

#include "base/format.h"
#include "tensor/elements.h"

namespace graphopt::gpu::codegen {

bool is_arithmetic(ElementType type) {
  return is_real(type) || is_integer(type) || type == ElementType::Bool;
}

std::string stored_type(ElementType type) {
  if (type == ElementType::BFloat16) return "bf16";
  if (is_real(type)) return type == ElementType::Float32 ? "float" : "f16";
  return text("{}{}", is_signed_integer(type) ? 'i' : 'u', bit_width(type));
}

std::string value_type(ElementType type) { return is_stored_real(type) ? "float" : stored_type(type); }

std::string word_type(size_t bytes) { return bytes == 16 ? "uint4" : text("u{}", 8 * bytes); }

std::string literal(float value) {
  if (!std::isfinite(value)) return text("as_float({:#x}u)", std::bit_cast<uint32_t>(value));
  std::string digits = text("{}", value);
  digits += digits.find_first_of(".e") == std::string::npos ? ".0f" : "f";
  return std::signbit(value) ? text("({})", digits) : digits;
}

std::string as_real(const Extent& extent) {
  return extent.is_free() ? text("(float){}", extent) : literal(static_cast<float>(extent.value()));
}

std::string literal(const Tensor& scalar) {
  if (is_real(scalar.type())) return literal(static_cast<float>(read_elements<double>(scalar)[0]));
  return text("({}){}ul", value_type(scalar.type()), read_elements<uint64_t>(scalar)[0]);
}

}  // namespace graphopt::gpu::codegen
