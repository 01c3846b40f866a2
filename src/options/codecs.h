#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "options/input.h"
#include "options/toml.h"

// A codec converts one kind of member: read() checks an Input and stores it, and write() gives the member
// as an OptionValue.

namespace graphopt::options {

struct Boolean {
  void read(const Input& input, auto& flag) const { flag = input.as_bool(); }
  OptionValue write(std::optional<bool> flag) const { return flag ? OptionValue{*flag} : OptionValue(); }
};

/// The member's type narrows the range further.
struct Integer {
  int64_t least = 0;
  int64_t most = INT64_MAX;

  template <class T>
  void read(const Input& input, T& number) const {
    number = static_cast<T>(input.as_integer(least, capped(std::numeric_limits<T>::max(), most)));
  }
  OptionValue write(auto number) const { return {capped(number, INT64_MAX)}; }

  static int64_t capped(auto number, int64_t cap) {
    return std::cmp_less(number, cap) ? static_cast<int64_t>(number) : cap;
  }
};

/// A real number above 0.
struct Positive {
  double most;

  void read(const Input& input, double& number) const {
    number = input.as_number();
    if (!(number > 0 && number <= most)) input.expected(text("above 0 and at most {}", most));
  }
  OptionValue write(double number) const { return {number}; }
};

struct Text {
  void read(const Input& input, std::string& string) const { string = input.as_text(); }
  OptionValue write(const std::string& string) const { return {string}; }
};

/// One of a list of names, in any letter case.
struct Choice : Text {
  explicit Choice(std::vector<std::string> (*names)(), bool may_be_empty = false)
      : names(names), may_be_empty(may_be_empty) {}

  void read(const Input& input, std::string& name) const {
    name = may_be_empty && input.as_text().empty() ? "" : input.one_of(names());
  }

  std::vector<std::string> (*names)();
  bool may_be_empty;
};

/// An enumeration that has a to_string() and this inverse of it.
template <class Value>
struct Enumeration {
  explicit Enumeration(Value (*named)(std::string_view)) : named(named) {}

  void read(const Input& input, auto& value) const {
    const std::string& name = input.as_text();
    value = input.at_line([&] { return named(name); });
  }
  OptionValue write(Value value) const { return {std::string(to_string(value))}; }

  Value (*named)(std::string_view);
};

template <class Item>
struct ListOf {
  static constexpr bool kIsRepeatable = true;

  explicit ListOf(Item item) : item(std::move(item)) {}

  template <class T>
  void read(const Input& input, std::vector<T>& list) const {
    if (input.unparsed() == nullptr) list.clear();
    for (const Input& each : input.as_list()) item.read(each, list.emplace_back());
  }

  template <class T>
  OptionValue write(const std::vector<T>& list) const {
    OptionValue::List written;
    for (const T& each : list) written.items.push_back(item.write(each));
    return {std::move(written)};
  }

  Item item;
};

/// A named member of `Owner`, with its codec.
template <class Owner>
struct Field {
  /// `path` is the member, or a chain of members that leads to it.
  template <class Codec, class... Members>
  Field(std::string_view name, const Codec& codec, Members... path)
      : name(name),
        read([=](const Input& input, Owner& owner) { codec.read(input, (owner.*....*path)); }),
        write([=](const Owner& owner) { return codec.write((owner.*....*path)); }),
        copy([=](const Owner& from, Owner& to) { (to.*....*path) = (from.*....*path); }),
        is_repeatable(requires { Codec::kIsRepeatable; }) {}

  std::string name;
  std::function<void(const Input&, Owner&)> read;
  std::function<OptionValue(const Owner&)> write;
  std::function<void(const Owner& from, Owner& to)> copy;
  bool is_repeatable;  ///< Whether reading a command line's text adds to the member.
};

/// A struct as a table.
template <class Owner>
struct Record {
  std::vector<Field<Owner>> fields;
  std::vector<std::string_view> required;

  void read(const Input& input, Owner& owner) const {
    if (input.unparsed() != nullptr) {
      const Input document = parse_toml("value = " + *input.unparsed());
      if (document.as_table().size() != 1) input.expected("one table in braces");
      return read(document.as_table()[0], owner);
    }
    std::vector<std::string> keys(fields.size());
    std::ranges::transform(fields, keys.begin(), &Field<Owner>::name);
    const std::vector<const Input*> given = match_keys(input, keys);
    owner = {};
    for (size_t i = 0; i < fields.size(); ++i) {
      if (given[i] != nullptr) {
        fields[i].read(*given[i], owner);
      } else if (std::ranges::count(required, keys[i]) > 0) {
        input.refuse(text("{} lacks {}", input.key.empty() ? "the table" : quote(input.key), quote(keys[i])));
      }
    }
  }

  OptionValue write(const Owner& owner) const {
    OptionValue::Table table;
    for (const Field<Owner>& field : fields) {
      OptionValue value = field.write(owner);
      if (std::holds_alternative<std::monostate>(value.data)) continue;
      table.keys.push_back(field.name);
      table.values.push_back(std::move(value));
    }
    return {std::move(table)};
  }
};

/// A backend's name, perhaps with a device's number.
struct BackendName : Text {
  void read(const Input& input, BackendSetting& backend) const;
};

/// A preset, or a list of passes.
struct PassList {
  void read(const Input& input, PassSet& passes) const;
  OptionValue write(const PassSet& passes) const;
};

/// Passes to turn on or off in a set.
struct PassEdit {
  static constexpr bool kIsRepeatable = true;

  PassSet& (PassSet::*apply)(std::string_view);

  void read(const Input& input, PassSet& passes) const;
  OptionValue write(const PassSet& /*passes*/) const { return {}; }
};

/// A size for each name. Reading keeps the names that it is not given.
struct NamedSizes {
  static constexpr bool kIsRepeatable = true;

  void read(const Input& input, std::map<std::string, int64_t>& sizes) const;
  OptionValue write(const std::map<std::string, int64_t>& sizes) const;
};

struct Frame {
  void read(const Input& input, FrameInput& frame) const;
  OptionValue write(const FrameInput& frame) const;
};

/// An empty table stands for no choices.
struct Tuning {
  void read(const Input& input, TunedKernels& tuned) const;
  OptionValue write(const TunedKernels& tuned) const;
};

}  // namespace graphopt::options
