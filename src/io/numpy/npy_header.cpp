#include "io/numpy/npy_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>

#include "base/fail.h"

namespace graphopt {
namespace {

constexpr bool kLittleEndian = std::endian::native == std::endian::little;
constexpr char kNativeOrder = kLittleEndian ? '<' : '>';
constexpr char kForeignOrder = kLittleEndian ? '>' : '<';

// NumPy's own limit.
constexpr size_t kMaxRank = 64;

struct TypeCode {
  std::string_view code;
  ElementType type;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", ElementType::Bool},
    {"i1", ElementType::Int8},
    {"i2", ElementType::Int16},
    {"i4", ElementType::Int32},
    {"i8", ElementType::Int64},
    {"u1", ElementType::UInt8},
    {"u2", ElementType::UInt16},
    {"u4", ElementType::UInt32},
    {"u8", ElementType::UInt64},
    {"f2", ElementType::Float16},
    {"f4", ElementType::Float32},
    {"f8", ElementType::Float64},
    {"c8", ElementType::Complex64},
    {"c16", ElementType::Complex128},
});

ElementType element_type_for(std::string_view descriptor) {
  const std::string_view code =
      descriptor.substr(std::min(descriptor.find_first_not_of("<>|="), descriptor.size()));
  const auto* const known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (known != kTypeCodes.end()) return known->type;

  if (code.starts_with('O')) {
    fail(ErrorCode::Unsupported, "it holds pickled Python objects; save an array of numbers instead");
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    fail(ErrorCode::Unsupported, "it holds strings, which are read from ONNX .pb files only");
  }
  fail(ErrorCode::Unsupported, "no tensor holds its NumPy type {}; convert it with astype()",
       quote(descriptor.substr(0, 32)));
}

/// Reads the few Python literals that a header holds.
class Scanner {
 public:
  explicit Scanner(std::string_view source) : rest_(source) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject(quote(token));
  }

  /// Reads items, with commas between them and perhaps after the last, up to the closing bracket.
  template <class ReadItem>
  void items(std::string_view open, std::string_view close, ReadItem read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string_view string() {
    const bool single = accept("'");
    if (!single && !accept("\"")) reject("a string");
    const size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) reject("a closing quote");
    const std::string_view content = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return content;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) reject("True or False");
    return false;
  }

  int64_t dimension() {
    skip_spaces();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), size);
    if (error == std::errc::result_out_of_range)
      fail(ErrorCode::InvalidInput, "a dimension of its shape is too large");
    if (error != std::errc()) reject("a dimension");
    rest_.remove_prefix(end - rest_.begin());
    accept("L");  // Python 2 wrote long integers so.
    return size;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  [[noreturn]] void reject(std::string_view expected) const {
    fail(ErrorCode::InvalidInput, "its header is damaged: expected {} at {}", expected,
         quote(rest_.substr(0, 16)));
  }

  std::string_view rest_;
};

Shape read_shape(Scanner& scanner) {
  Shape shape;
  scanner.items("(", ")", [&] {
    if (shape.size() == kMaxRank) fail(ErrorCode::InvalidInput, "its shape has over {} dimensions", kMaxRank);
    shape.push_back(scanner.dimension());
  });
  return shape;
}

}  // namespace

NpyHeader parse_npy_header(std::string_view dictionary) {
  std::optional<std::string_view> descriptor;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;

  Scanner scanner(dictionary);
  scanner.items("{", "}", [&] {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (key == "descr") {
      if (scanner.accept("[")) {
        fail(ErrorCode::Unsupported, "it holds a structured array; save each field as a file of its own");
      }
      descriptor = scanner.string();
    } else if (key == "fortran_order") {
      fortran_order = scanner.boolean();
    } else if (key == "shape") {
      shape = read_shape(scanner);
    } else {
      fail(ErrorCode::InvalidInput, "its header has the unknown key {}", quote(key.substr(0, 32)));
    }
  });
  if (!descriptor || !fortran_order || !shape) {
    fail(ErrorCode::InvalidInput, "its header lacks one of descr, fortran_order and shape");
  }
  return {.type = element_type_for(*descriptor),
          .shape = *shape,
          .byte_swapped = descriptor->starts_with(kForeignOrder),
          .fortran_order = *fortran_order};
}

std::string format_npy_header(ElementType type, const Shape& shape) {
  const auto* const known = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  if (known == kTypeCodes.end()) {
    fail(ErrorCode::Unsupported, "a .npy file cannot hold {} elements; use an ONNX .pb file", type);
  }
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::Unsupported, "a .npy file cannot hold over {} dimensions; use an ONNX .pb file",
         kMaxRank);
  }
  return text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
              bit_width(type) == 8 ? '|' : kNativeOrder, known->code, join(shape, ", "),
              shape.size() == 1 ? "," : "");
}

}  // namespace graphopt
