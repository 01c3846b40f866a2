#include "runtime/checks/finite.h"

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "tensor/elements.h"
#include "tensor/narrow_types.h"

namespace graphopt::runtime {
namespace {

/// Whether no element has all its exponent's bits set. It takes any alignment, and vectorizes.
template <class Bits>
bool lacks_exponent(const Tensor& tensor, Bits exponent) {
  const auto* bytes = static_cast<const char*>(tensor.raw_data());
  Bits found = 0;
  for (size_t i = 0; i < tensor.size(); ++i) {
    Bits bits;
    std::memcpy(&bits, bytes + i * sizeof(Bits), sizeof(Bits));
    found |= (bits & exponent) == exponent ? 1 : 0;
  }
  return found == 0;
}

bool is_surely_finite(const Tensor& tensor) {
  if (tensor.type() == ElementType::Float32) return lacks_exponent<uint32_t>(tensor, 0x7f800000);
  if (tensor.type() == ElementType::Float16) return lacks_exponent<uint16_t>(tensor, 0x7c00);
  if (tensor.type() == ElementType::BFloat16) return lacks_exponent<uint16_t>(tensor, 0x7f80);
  if (tensor.type() == ElementType::Float64) return lacks_exponent<uint64_t>(tensor, uint64_t{0x7ff} << 52);
  const bool is_complex = tensor.type() == ElementType::Complex64 || tensor.type() == ElementType::Complex128;
  return !is_complex && !is_floating(tensor.type()) && !is_narrow_float(tensor.type());
}

}  // namespace

void check_finite(const Tensor& tensor, std::string_view role, const std::string& name) {
  if (is_surely_finite(tensor)) return;
  const std::vector<double> values = read_elements<double>(as_real(tensor.clone()));
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    fail(ErrorCode::NotFinite, "the {} {} holds {} at the flat index {}", role, quote(name),
         std::isnan(values[i]) ? "NaN" : "an infinity", i / (values.size() / tensor.size()));
  }
}

}  // namespace graphopt::runtime
