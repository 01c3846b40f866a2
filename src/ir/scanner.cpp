#include "ir/scanner.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/fail.h"
#include "ir/names.h"

namespace graphopt::ir {
namespace {

std::string utf8(uint32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  std::string bytes{static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing)))};
  for (int i = trailing - 1; i >= 0; --i) bytes += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
  return bytes;
}

}  // namespace

char Scanner::peek() {
  for (bool in_comment = false; position_ < source_.size(); ++position_) {
    const char c = source_[position_];
    if (c == '\n') {
      ++line_;
      in_comment = false;
    } else if (c == '#') {
      in_comment = true;
    } else if (!in_comment && c != ' ' && c != '\t' && c != '\r') {
      return c;
    }
  }
  return '\0';
}

bool Scanner::accept(std::string_view token) {
  peek();
  if (!source_.substr(position_).starts_with(token)) return false;
  position_ += token.size();
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) expected(quote(token));
}

void Scanner::expected(std::string_view what) {
  const std::string_view rest = source_.substr(position_, 20);
  fail(ErrorCode::InvalidModel, "expected {}, but found {}", what,
       rest.empty() ? "the end" : quote(rest.substr(0, rest.find('\n'))));
}

std::string_view Scanner::take_while(bool (*belongs)(char), std::string_view what) {
  peek();
  const size_t start = position_;
  while (position_ < source_.size() && belongs(source_[position_])) ++position_;
  if (position_ == start) expected(what);
  return source_.substr(start, position_ - start);
}

std::string_view Scanner::word() { return take_while(is_word_character, "a word"); }

std::string_view Scanner::number() {
  return take_while([](char c) { return is_word_character(c) || c == '.' || c == '-' || c == '+'; },
                    "a number");
}

std::string Scanner::name(bool (*plain)(char)) {
  return accept("\"") ? quoted() : std::string(take_while(plain, "a name"));
}

std::string Scanner::quoted() {
  std::string result;
  while (position_ < source_.size() && source_[position_] != '\n') {
    const char c = source_[position_++];
    if (c == '"') return result;
    result += c == '\\' && position_ < source_.size() ? escape() : std::string(1, c);
  }
  expected("a closing quote");
}

/// Undoes one of quote()'s escapes.
std::string Scanner::escape() {
  const char kind = source_[position_++];
  if (kind == 'n') return "\n";
  if (kind == 'r') return "\r";
  if (kind == 't') return "\t";
  if (kind != 'x' && kind != 'u' && kind != 'U') return {kind};

  const size_t length = kind == 'x' ? 2 : kind == 'u' ? 4 : 8;
  const std::string_view digits = source_.substr(position_, length);
  uint32_t code = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
  if (static_cast<size_t>(parsed.ptr - digits.data()) != length) expected("hexadecimal digits");
  position_ += length;
  return kind == 'x' ? std::string(1, static_cast<char>(code)) : utf8(code);
}

}  // namespace graphopt::ir
