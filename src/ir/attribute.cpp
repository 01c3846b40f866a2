#include "ir/attribute.h"

#include <algorithm>

#include "base/fail.h"
#include "base/overloaded.h"
#include "ir/type.h"
#include "tensor/elements.h"

namespace graphopt::ir {
namespace {

template <class T>
const T& expect(const Attribute& attribute, std::string_view name, std::string_view kind) {
  const T* value = std::get_if<T>(&attribute);
  if (value == nullptr) fail(ErrorCode::InvalidModel, "the attribute {} must be {}", quote(name), kind);
  return *value;
}

std::string elements_text(const Tensor& tensor) {
  if (tensor.type() == ElementType::String)
    return join(std::span(tensor.data<std::string>(), tensor.size()), ",", quote);
  return with_wide_type(tensor.type(), [&]<class Wide>(Wide) {
    const bool fits_float = std::is_floating_point_v<Wide> && tensor.type() != ElementType::Float64;
    return join(read_elements<Wide>(tensor), ",", [&](Wide value) {
      return fits_float ? text("{}", static_cast<float>(value)) : text("{}", value);
    });
  });
}

}  // namespace

std::string tensor_literal(const Tensor& tensor) {
  return text("{}{{{}}}", Type::of(tensor), elements_text(as_real(tensor)));
}

std::string to_string(const Attribute& attribute) {
  return std::visit(Overloaded{
                        [](const std::string& value) { return quote(value); },
                        [](const Tensor& value) { return tensor_literal(value); },
                        [](const Strings& values) { return "[" + join(values, ",", quote) + "]"; },
                        []<class T>(const std::vector<T>& values) { return "[" + join(values, ",") + "]"; },
                        [](auto number) { return text("{}", number); },
                    },
                    attribute);
}

std::optional<Attribute> Field::get() const {
  using Result = std::optional<Attribute>;
  return std::visit(Overloaded{
                        [](bool* field) -> Result { return int64_t{*field ? 1 : 0}; },
                        []<class T>(std::optional<T>* field) -> Result { return *field; },
                        [](Tensor* field) { return *field ? Result(*field) : std::nullopt; },
                        [](ElementType* field) -> Result { return std::string(graphopt::to_string(*field)); },
                        [](Choice choice) -> Result { return std::string(choice.spellings[*choice.index]); },
                        [](auto* field) -> Result { return *field; },
                    },
                    target_);
}

void Field::set(const Attribute& attribute) const {
  const auto integer = [&] { return expect<int64_t>(attribute, name_, "an integer"); };
  const auto number = [&] {
    const bool is_whole = std::holds_alternative<int64_t>(attribute);
    return is_whole ? static_cast<float>(integer()) : expect<float>(attribute, name_, "a number");
  };
  std::visit(
      Overloaded{
          [&](int64_t* field) { *field = integer(); },
          [&](std::optional<int64_t>* field) { *field = integer(); },
          [&](bool* field) { *field = integer() != 0; },
          [&](float* field) { *field = number(); },
          [&](std::optional<float>* field) { *field = number(); },
          [&](std::string* field) { *field = expect<std::string>(attribute, name_, "a string"); },
          [&](Strings* field) { *field = expect<Strings>(attribute, name_, "a list of strings"); },
          [&](Floats* field) {
            const auto* whole = std::get_if<Ints>(&attribute);
            *field = whole != nullptr ? Floats(whole->begin(), whole->end())
                                      : expect<Floats>(attribute, name_, "a list of numbers");
          },
          [&](Ints* field) { *field = expect<Ints>(attribute, name_, "a list of integers"); },
          [&](Tensor* field) { *field = expect<Tensor>(attribute, name_, "a tensor"); },
          [&](ElementType* field) {
            const auto* name = std::get_if<std::string>(&attribute);
            *field = name != nullptr ? element_type_named(*name) : element_type_numbered(integer());
            if (*field == ElementType::Undefined && (name != nullptr ? *name != "undefined" : integer() != 0))
              fail(ErrorCode::InvalidModel, "the attribute {} names no element type", quote(name_));
          },
          [&](Choice choice) {
            const auto& spelling = expect<std::string>(attribute, name_, "a string");
            const auto found = std::ranges::find(choice.spellings, spelling);
            if (found == choice.spellings.end()) {
              fail(ErrorCode::Unsupported, "{} = {} is not supported; it may be {}", name_, quote(spelling),
                   join(choice.spellings, ", "));
            }
            *choice.index = static_cast<uint8_t>(found - choice.spellings.begin());
          },
      },
      target_);
}

}  // namespace graphopt::ir
