#pragma once

#include <graphopt/tensor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace graphopt::ir {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

/// An attribute as a file states it. Ops hold theirs in typed fields.
using Attribute = std::variant<int64_t, float, std::string, Ints, Floats, Tensor, Strings>;
using Attributes = std::vector<std::pair<std::string, Attribute>>;

/// As the text form writes it.
std::string to_string(const Attribute& attribute);

/// "float32[2]{1,0.5}". Reading it back gives the same values.
std::string tensor_literal(const Tensor& tensor);

/// Ties an attribute's name to a field of an op.
class Field {
 public:
  template <class T>
  Field(std::string_view name, T& field) : name_(name), target_(&field) {}

  /// An enumeration that files store as strings, listed in the order of its values.
  template <class Enum>
    requires std::is_same_v<std::underlying_type_t<Enum>, uint8_t>
  Field(std::string_view name, Enum& field, std::span<const std::string_view> spellings)
      : name_(name), target_(Choice{reinterpret_cast<uint8_t*>(&field), spellings}) {}

  std::string_view name() const { return name_; }

  /// Nothing for an optional field that is not set.
  std::optional<Attribute> get() const;

  /// Refuses an attribute of another kind.
  void set(const Attribute& attribute) const;

 private:
  struct Choice {
    uint8_t* index;
    std::span<const std::string_view> spellings;
  };

  std::string_view name_;
  std::variant<int64_t*, float*, bool*, std::string*, Ints*, Floats*, Strings*, std::optional<int64_t>*,
               std::optional<float>*, Tensor*, ElementType*, Choice>
      target_;
};

using Fields = std::vector<Field>;

}  // namespace graphopt::ir
