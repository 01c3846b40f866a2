#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "io/image/codecs.h"

// Netpbm's binary grey and colour formats, P5 and P6.

namespace graphopt {
namespace {

/// Reads a number of the header, and the one blank after it.
uint32_t take_pnm_number(std::string_view& rest) {
  const auto skip_to = [&](size_t position) { rest.remove_prefix(std::min(position, rest.size())); };
  constexpr std::string_view kBlanks = " \t\n\v\f\r";
  for (skip_to(rest.find_first_not_of(kBlanks)); rest.starts_with('#');
       skip_to(rest.find_first_not_of(kBlanks)))
    skip_to(rest.find_first_of("\r\n"));
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
  if (error != std::errc() || end == rest.end() || kBlanks.find(*end) == std::string_view::npos)
    fail(ErrorCode::InvalidInput, "it is a damaged PNM image");
  skip_to(end + 1 - rest.begin());
  return number;
}

}  // namespace

StoredImage decode_pnm(std::string_view bytes) {
  const uint32_t channels = bytes[1] == '6' ? 3 : 1;
  bytes.remove_prefix(2);
  const uint32_t width = take_pnm_number(bytes);
  const uint32_t height = take_pnm_number(bytes);
  const uint32_t largest = take_pnm_number(bytes);
  if (largest == 0 || largest > UINT16_MAX) fail(ErrorCode::InvalidInput, "it is a damaged PNM image");
  const size_t sample_bytes = largest > UINT8_MAX ? 2 : 1;
  if (uint64_t{width} * height > bytes.size() / (channels * sample_bytes))
    fail(ErrorCode::InvalidInput, "it is a truncated PNM image");
  return {stretched_image(height, width, channels, largest, [&](size_t pixel, size_t channel) {
    uint32_t sample = 0;
    for (const char byte : bytes.substr((pixel * channels + channel) * sample_bytes, sample_bytes))
      sample = sample << 8 | static_cast<uint8_t>(byte);
    return sample;
  })};
}

}  // namespace graphopt
