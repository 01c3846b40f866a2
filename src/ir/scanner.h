#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace graphopt::ir {

/// Reads the text form piece by piece. Each function first skips white space and comments.
class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source) {}

  /// The line of the last piece read or looked at.
  size_t line() const { return line_; }

  /// The next character, or zero at the end.
  char peek();
  bool at_end() { return peek() == '\0' && position_ == source_.size(); }

  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Letters, digits and underscores.
  std::string_view word();

  /// The characters of a number, "inf" and "nan" included.
  std::string_view number();

  /// A quoted string, or else a run of `plain` characters.
  std::string name(bool (*plain)(char));

  [[noreturn]] void expected(std::string_view what);

 private:
  std::string_view take_while(bool (*belongs)(char), std::string_view what);
  std::string quoted();
  std::string escape();

  std::string_view source_;
  size_t position_ = 0;
  size_t line_ = 1;
};

}  // namespace graphopt::ir
