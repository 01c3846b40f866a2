#include "option_values.h"

#include <fmt/format.h>
#include <graphopt/error.h>
#include <graphopt/option_table.h>

#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "text.h"

namespace graphopt::cli {
namespace {

[[noreturn]] void reject(std::string_view text, std::string_view expected) {
  throw UsageError(fmt::format("expected {}, not {:?}", expected, text));
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<int64_t> to_size(std::string_view text) {
  const auto size = to_number<int64_t>(text);
  return size && *size >= 0 ? size : std::nullopt;
}

/// "0.5" or "1/255". NaN for anything else.
double to_quotient(std::string_view text) {
  const size_t slash = text.find('/');
  const double dividend = to_number<double>(text.substr(0, slash)).value_or(NAN);
  if (slash == std::string_view::npos) return dividend;
  return dividend / to_number<double>(text.substr(slash + 1)).value_or(NAN);
}

template <class Value>
Value choose(std::string_view text, std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  }
  reject(text, "one of " + names);
}

/// What the library says of a name that it does not know is a fault of the command line.
template <class Read>
auto as_usage(const Read& read, std::string_view text) {
  try {
    return read(text);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

/// Splits at the last '=', since a name may hold one but a size cannot.
std::pair<std::string_view, std::string_view> split_assignment(std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) return {{}, text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

}  // namespace

void parse_into(SessionOptions& options, std::string_view name, std::string_view text) {
  as_usage([&](std::string_view value) { parse_option(options, name, value); }, text);
}

std::string parse_backend(std::string_view text) {
  SessionOptions options;
  parse_into(options, "backend", text);
  return options.backend;
}

Objective::Kind parse_objective(std::string_view text) {
  using enum Objective::Kind;
  return choose<Objective::Kind>(
      text, {{"inference", Inference}, {"compile", Compile}, {"composite", Composite}, {"total", Total}});
}

ResizeMode parse_resize_mode(std::string_view text) { return as_usage(resize_mode_named, text); }

FrameInput parse_frame(std::string_view text) {
  const auto [name, value] = split_assignment(text);
  const auto parts = split(value, ':');
  if (parts.size() != 2 && parts.size() != 3)
    reject(text, "pixels, a size and perhaps a pitch, as in bgr:720x1280:4096");
  const auto [height, width] = parse_image_size(parts[1]);
  const FrameFormat format{as_usage(pixel_format_named, parts[0]), height, width,
                           parts.size() > 2 ? parse_count(parts[2], 0) : 0};
  as_usage([&](std::string_view /*text*/) { return format.byte_size(); }, text);
  return {.format = format, .name = std::string(name)};
}

Ranges parse_ranges(std::string_view text) {
  return choose<Ranges>(
      text, {{"minmax", Ranges::MinMax}, {"percentile", Ranges::Percentile}, {"entropy", Ranges::Entropy}});
}

std::pair<int64_t, int64_t> parse_image_size(std::string_view text) {
  const auto sizes = split(text, 'x');
  if (sizes.size() != 2) reject(text, "a height and a width, as in 480x640");
  return {parse_count(sizes[0], 1), parse_count(sizes[1], 1)};
}

std::string parse_output_format(std::string_view text) {
  if (text != "npy" && text != "pb") reject(text, "npy or pb");
  return std::string(text);
}

int parse_count(std::string_view text, int minimum) {
  const auto count = to_number<int>(text);
  if (!count || *count < minimum) reject(text, fmt::format("a whole number of at least {}", minimum));
  return *count;
}

double parse_amount(std::string_view text) {
  const double amount = to_quotient(text);
  if (!std::isfinite(amount) || amount < 0) reject(text, "a number of at least 0");
  return amount;
}

double parse_fraction(std::string_view text) {
  const double fraction = to_quotient(text);
  if (std::isnan(fraction) || fraction <= 0 || fraction > 1) reject(text, "a number above 0 and at most 1");
  return fraction;
}

std::array<float, 3> parse_channel_values(std::string_view text) {
  constexpr std::string_view kExpected = "one number or three, as in 1/255 or 124,116,104";
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() != 1 && parts.size() != 3) reject(text, kExpected);
  std::array<float, 3> values{};
  for (size_t channel = 0; channel < values.size(); ++channel) {
    values[channel] = static_cast<float>(to_quotient(parts[channel % parts.size()]));
    if (!std::isfinite(values[channel])) reject(text, kExpected);
  }
  return values;
}

std::pair<std::string, Shape> parse_named_shape(std::string_view text) {
  const auto [name, sizes] = split_assignment(text);
  Shape shape;
  if (const bool is_scalar = !name.empty() && sizes.empty(); !is_scalar) {
    for (const std::string_view part : split(sizes, 'x')) {
      const auto size = to_size(part);
      if (!size) reject(text, "a name and a shape, as in images=1x3x640x640");
      shape.push_back(*size);
    }
  }
  return {std::string(name), shape};
}

}  // namespace graphopt::cli
