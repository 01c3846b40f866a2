#include "cpu/ops/common/conversion.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "tensor/elements.h"

namespace graphopt::cpu {
namespace {

bool is_short_float(ElementType type) {
  return is_narrow_float(type) || (is_floating(type) && bit_width(type) == 16);
}

bool have_equal_bits(ElementType from, ElementType to) {
  const auto wraps = [](ElementType type) { return is_integer(type) || is_narrow_integer(type); };
  return from == to || (wraps(from) && wraps(to) && bit_width(from) == bit_width(to));
}

/// The next type on the way. No step but the last loses anything that the result depends on.
ElementType next_type_towards(ElementType from, ElementType to) {
  using enum ElementType;
  const bool to_real = is_floating(to) || is_narrow_float(to);
  if (is_narrow(from) || is_short_float(from)) return Float32;
  if (bit_width(from) < 32) return to_real ? Float32 : Int32;
  if (from == UInt32) return to_real || bit_width(to) == 64 ? Int64 : Int32;
  if (is_short_float(to)) return from == Float32 ? to : from == Float64 ? Float32 : Float64;
  if (from == UInt64 && !to_real) return Int64;
  if (to_real || to == Bool) return to;
  if (bit_width(to) == 64) return is_floating(from) ? to : Int64;
  if (from != Int32 && (from != Float32 || bit_width(to) != 8)) return Int32;
  return bit_width(to) == 16 ? Int16 : Int8;
}

std::vector<float> decoded_bytes(ElementType type) {
  const size_t width = bit_width(type);
  std::vector<float> decoded;
  for (unsigned byte = 0; byte <= UINT8_MAX; ++byte) {
    for (size_t shift = 0; shift < 8; shift += width)
      decoded.push_back(static_cast<float>(decode_narrow(type, (byte >> shift) & ((1U << width) - 1))));
  }
  return decoded;
}

/// Reads a narrow float's format off the codes of a few numbers.
NarrowFormats formats_of_result(ElementType type, Narrowing narrowing) {
  const int one = encode_narrow_float(type, 1);
  const int fraction_bits = std::countr_zero(static_cast<unsigned>(encode_narrow_float(type, 2) - one));
  return {.narrowing = narrowing,
          .fraction_bits = fraction_bits,
          .bias = one >> fraction_bits,
          .sign = encode_narrow_float(type, -1) - one,
          .largest = encode_narrow_float(type, INFINITY),
          .overflow = encode_narrow_float(type, INFINITY, narrowing),
          .nan = encode_narrow_float(type, NAN),
          .negative_zero = encode_narrow_float(type, -0.0)};
}

}  // namespace

bool is_convertible(ElementType type) { return is_computable(type) || is_narrow(type); }

bool converts_in_layout(const Node& node, Layout region) {
  const auto fits = [&](const ir::Type& type) {
    // Reorder moves elements of any whole number of bytes to channels-last.
    return region == Layout::ChannelsLast && bit_width(type.element()) >= 8
               ? fills_layout(ir::Type(ElementType::Float32, type.dims()), region)
               : fills_layout(type, region);
  };
  return fits(node.input(0)->type()) && fits(node.output()->type());
}

Conversion::Conversion(ElementType from, ElementType to, Narrowing narrowing)
    : from_bits_(bit_width(from)), to_bits_(bit_width(to)) {
  using enum ElementType;
  if (have_equal_bits(from, to) && !is_narrow_float(to)) return;  // A narrow float may saturate.
  if (is_narrow_float(to)) formats_ = formats_of_result(to, narrowing);
  if (is_narrow(from)) {
    formats_.decoded = decoded_bytes(from);
    loops_.push_back(conversion_loop(std::exchange(from, Float32), Float32));
  }
  const ElementType unpacked = is_narrow_integer(to) ? Int8 : to;
  while (!have_equal_bits(from, unpacked)) {
    const ElementType next = next_type_towards(from, unpacked);
    if (from == Float64 && is_short_float(to)) {
      loops_.push_back(round_to_odd_loop());
    } else if (!have_equal_bits(from, next)) {
      loops_.push_back(conversion_loop(from, next));
    }
    from = next;
  }
  if (to_bits_ < 8) loops_.push_back(conversion_loop(Int8, to_bits_ == 4 ? Int4 : Int2));
}

double Conversion::microseconds(size_t count) const {
  constexpr double kMicrosecondsPerElement = 0.00005;
  return streaming_microseconds(count * (from_bits_ + to_bits_) / 8) +
         product_of(count, loops_.size(), kMicrosecondsPerElement);
}

void Conversion::operator()(const void* from, void* to, size_t count) const {
  const auto* source = static_cast<const std::byte*>(from);
  auto* result = static_cast<std::byte*>(to);
  const auto bytes_of = [](size_t bits) { return divide_up<size_t>(bits, 8); };
  if (is_copy()) {
    std::copy_n(source, bytes_of(count * to_bits_), result);
  } else {
    const size_t whole = count - count % kConversionGranule;
    const size_t chunk = loops_.size() == 1 ? whole : kChunkElements;
    for (size_t first = 0; first < whole; first += chunk)
      convert_chunk(source_at(source, first), result_at(result, first), std::min(chunk, whole - first));
    if (whole < count) {
      alignas(kAlignment) std::array<std::byte, kConversionGranule * sizeof(double)> padded_source{};
      alignas(kAlignment) std::array<std::byte, kConversionGranule * sizeof(double)> padded_result;
      std::memcpy(padded_source.data(), source_at(source, whole), bytes_of((count - whole) * from_bits_));
      convert_chunk(padded_source.data(), padded_result.data(), kConversionGranule);
      std::memcpy(result_at(result, whole), padded_result.data(), bytes_of((count - whole) * to_bits_));
    }
  }
  if (const size_t used = count * to_bits_ % 8; used > 0)
    *result_at(result, count) &= static_cast<std::byte>((1U << used) - 1);
}

void Conversion::convert_chunk(const void* from, void* to, size_t count) const {
  alignas(kAlignment) std::array<std::array<std::byte, kChunkElements * sizeof(double)>, 2> buffers;
  for (size_t i = 0; i < loops_.size(); ++i) {
    void* next = i + 1 == loops_.size() ? to : buffers[i % 2].data();
    loops_[i](formats_, from, next, count);
    from = next;
  }
}

}  // namespace graphopt::cpu
