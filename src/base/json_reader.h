#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"

namespace graphopt {

/// Reads JSON without building a tree: freeing an array or object of nlohmann's allocates, and ends the
/// process if that fails. Bad JSON is a FileError.
class JsonReader : private nlohmann::json::json_sax_t {
 public:
  /// Never an array or an object.
  using Scalar = nlohmann::json;
  using Fields = std::map<std::string, Scalar>;

  static const Scalar& field_of(const Fields& fields, const std::string& name) {
    const auto found = fields.find(name);
    if (found == fields.end()) fail(ErrorCode::FileError, "it lacks a value for {}", quote(name));
    return found->second;
  }

  void read(std::string_view json) { Scalar::sax_parse(json, static_cast<Scalar::json_sax_t*>(this)); }

 protected:
  /// The latest key in each open bracket; an array's is empty.
  const std::vector<std::string>& keys() const { return keys_; }

 private:
  virtual void take(Scalar value) = 0;
  virtual void before_opening(char /*bracket*/) {}
  virtual void before_closing() {}

  bool null() final { return pass_on(nullptr); }
  bool boolean(bool value) final { return pass_on(value); }
  bool number_integer(int64_t value) final { return pass_on(value); }
  bool number_unsigned(uint64_t value) final { return pass_on(value); }
  bool number_float(double value, const std::string& /*spelling*/) final { return pass_on(value); }
  bool string(std::string& value) final { return pass_on(value); }
  bool binary(binary_t& /*value*/) final { return pass_on(nullptr); }
  bool start_object(size_t /*size*/) final { return open('{'); }
  bool start_array(size_t /*size*/) final { return open('['); }
  bool end_object() final { return close(); }
  bool end_array() final { return close(); }

  bool key(std::string& name) final {
    keys_.back() = name;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Scalar::exception& error) final {
    fail(ErrorCode::FileError, "{}", error.what());
  }

  bool pass_on(Scalar value) {
    take(std::move(value));
    return true;
  }

  bool open(char bracket) {
    constexpr size_t kDeepest = 32;
    if (keys_.size() == kDeepest) fail(ErrorCode::FileError, "it is nested more than {} deep", kDeepest);
    before_opening(bracket);
    keys_.emplace_back();
    return true;
  }

  bool close() {
    before_closing();
    keys_.pop_back();
    return true;
  }

  std::vector<std::string> keys_;
};

}  // namespace graphopt
