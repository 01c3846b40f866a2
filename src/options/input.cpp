#include "options/input.h"

#include <algorithm>
#include <charconv>

#include "base/overloaded.h"
#include "base/spelling.h"

namespace graphopt::options {
namespace {

const std::string* text_in(const Input& input) {
  return input.unparsed() != nullptr ? input.unparsed() : std::get_if<std::string>(&input.data);
}

/// For a value that should not be text. In a file, the quotes are the likely mistake.
[[noreturn]] void expected_bare(const Input& input, std::string_view what) {
  const bool is_quoted = input.line > 0 && text_in(input) != nullptr;
  input.expected(text("{}{}", what, is_quoted ? ", without quotes" : ""));
}

}  // namespace

Input Input::from(const OptionValue& value, const std::string& key) {
  Input input{.key = key};
  const auto take_list = [&](const OptionValue::List& list) {
    std::vector<Input>& items = input.data.emplace<List>().items;
    for (const OptionValue& item : list.items) items.push_back(from(item, key));
  };
  const auto take_table = [&](const OptionValue::Table& table) {
    if (table.keys.size() != table.values.size()) input.expected("a table with one value for each key");
    std::vector<Input>& items = input.data.emplace<Table>().items;
    for (size_t i = 0; i < table.keys.size(); ++i) items.push_back(from(table.values[i], table.keys[i]));
  };
  std::visit(Overloaded{take_list, take_table, [&](const auto& scalar) { input.data = scalar; }}, value.data);
  return input;
}

Input Input::with_text(std::string_view text) const {
  return {Unparsed{std::string(text)}, key, line, last_line};
}

const std::string* Input::unparsed() const {
  const auto* found = std::get_if<Unparsed>(&data);
  return found != nullptr ? &found->text : nullptr;
}

bool Input::as_bool() const {
  if (const bool* value = std::get_if<bool>(&data)) return *value;
  const std::string* word = unparsed();
  if (word == nullptr || (*word != "true" && *word != "false")) expected_bare(*this, "true or false");
  return *word == "true";
}

int64_t Input::as_integer(int64_t least, int64_t most) const {
  const int64_t* value = std::get_if<int64_t>(&data);
  int64_t parsed = 0;
  if (unparsed() != nullptr) {
    const std::string_view digits = *unparsed();
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), parsed);
    if (error == std::errc() && end == digits.end()) value = &parsed;
  }
  if (value != nullptr && *value >= least && *value <= most) return *value;
  expected_bare(*this, most == INT64_MAX ? text("a whole number of at least {}", least)
                                         : text("a whole number from {} to {}", least, most));
}

double Input::as_number() const {
  if (const auto* whole = std::get_if<int64_t>(&data)) return static_cast<double>(*whole);
  if (const auto* number = std::get_if<double>(&data)) return *number;
  expected_bare(*this, "a number");
}

const std::string& Input::as_text() const {
  if (const std::string* found = text_in(*this)) return *found;
  expected("text in quotes");
}

std::span<const Input> Input::as_list() const {
  if (text_in(*this) != nullptr) return {this, 1};
  if (const auto* list = std::get_if<List>(&data)) return list->items;
  expected(std::holds_alternative<Table>(data) && line > 0 ? text("a list, such as [[{}]] makes", key)
                                                           : "a list in brackets");
}

std::span<const Input> Input::as_table() const {
  if (const auto* table = std::get_if<Table>(&data)) return table->items;
  expected("a table");
}

std::string Input::one_of(std::span<const std::string> names) const {
  for (const std::string& name : names) {
    if (equal_ignoring_case(name, as_text())) return name;
  }
  expected("one of " + join(names, ", "));
}

void Input::refuse(const std::string& fault) const {
  fail(ErrorCode::InvalidArgument, "{}{}", line > 0 ? text("line {}: ", line) : "", fault);
}

void Input::expected(std::string_view what) const {
  const std::string* given = text_in(*this);
  refuse(text("{} {}{}", key.empty() ? "expected" : quote(key) + " must be", what,
              given != nullptr ? ", not " + quote(*given) : ""));
}

std::string canonical_key(std::string_view key) {
  std::string name(key);
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
    if (c == '-') c = '_';
  }
  return name;
}

std::vector<const Input*> match_keys(const Input& table, std::span<const std::string> keys) {
  std::vector<const Input*> found(keys.size());
  for (const Input& item : table.as_table()) {
    const size_t index = std::ranges::find(keys, canonical_key(item.key)) - keys.begin();
    if (index == keys.size()) {
      item.refuse(text("unknown key {}{}; did you mean {}? There are {}", quote(item.key),
                       table.key.empty() ? "" : " in " + quote(table.key), quote(nearest(item.key, keys)),
                       join(keys, ", ")));
    }
    if (const Input* earlier = std::exchange(found[index], &item)) {
      item.refuse(text("{} was given {}already", quote(item.key),
                       earlier->line > 0 ? text("in line {} ", earlier->line) : ""));
    }
  }
  return found;
}

}  // namespace graphopt::options
