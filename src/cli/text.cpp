#include "text.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <exception>

namespace graphopt::cli {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  return join(lines, "\n");
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_error("warning: " + warning);
}

void print_error(std::string_view message) noexcept {
  try {
    std::fprintf(stderr, "graphopt: %s\n", printable_lines(message).c_str());
  } catch (const std::exception&) {
    std::fputs("graphopt: out of memory\n", stderr);
  }
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe(const Tensor& tensor) {
  return fmt::format("{}{}", to_string(tensor.type()), to_string(tensor.shape()));
}

std::string describe(const TensorInfo& info) {
  if (info.kind == ValueKind::Map || info.kind == ValueKind::MapSequence) {
    const std::string map = fmt::format("map({},{})", to_string(info.key_type), to_string(info.type));
    return info.kind == ValueKind::Map ? map : fmt::format("sequence({})", map);
  }
  if (info.kind != ValueKind::Tensor) {
    const std::string held = fmt::format(
        fmt::runtime(info.kind == ValueKind::OptionalTensor ? "{}" : "sequence({})"), to_string(info.type));
    return info.kind == ValueKind::Sequence ? held : fmt::format("optional({})", held);
  }
  std::vector<std::string> dimensions;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const std::string& name = info.dimension_names[axis];
    if (info.shape[axis] >= 0) {
      dimensions.push_back(std::to_string(info.shape[axis]));
    } else {
      dimensions.push_back(name.empty() ? "?" : printable(name));
    }
  }
  return fmt::format("{}[{}]", to_string(info.type), info.has_rank ? join(dimensions, ",") : "...");
}

std::string describe_bytes(size_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string describe_milliseconds(double milliseconds) {
  int decimals = 3;
  if (milliseconds >= 1) decimals = 2;
  if (milliseconds >= 100) decimals = 1;
  return fmt::format("{:.{}f} ms", milliseconds, decimals);
}

std::string describe_share(double part, double whole) {
  return fmt::format("{:.1f}%", whole > 0 ? 100 * part / whole : 0);
}

}  // namespace graphopt::cli
