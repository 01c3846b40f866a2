#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"

namespace graphopt::tools {

/// A JSON value, held as its text in ASCII. Unlike nlohmann's tree, it can be freed when memory has run out.
class JsonText {
 public:
  using Fields = std::vector<std::pair<std::string_view, JsonText>>;

  /// null
  JsonText() = default;

  template <std::integral Integer>
  JsonText(Integer value) : text_(text("{}", value)) {}
  JsonText(double value);
  JsonText(std::string_view value);
  JsonText(const std::string& value) : JsonText(std::string_view(value)) {}
  JsonText(const char* value) : JsonText(std::string_view(value)) {}

  static JsonText object(const Fields& fields);

  template <class Range, class Convert = std::identity>
  static JsonText array(const Range& items, Convert convert = {}) {
    return enclosed('[', join(items, ",", [&](const auto& item) { return JsonText(convert(item)).text_; }),
                    ']');
  }

  /// Both end in a newline.
  std::string in_one_line() const { return text_ + '\n'; }
  std::string indented() const;

 private:
  static JsonText enclosed(char opening, const std::string& members, char closing);

  std::string text_ = "null";
};

}  // namespace graphopt::tools
