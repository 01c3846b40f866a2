#include "c/options.h"

#include <graphopt/printable.h>

#include <charconv>

#include "c/errors.h"

namespace graphopt::c {
namespace {

[[noreturn]] void refuse(const std::string& fault) { throw Error(ErrorCode::InvalidArgument, fault); }

template <class Number>
void parse(std::string_view text, Number& number) {
  Number parsed{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), parsed);
  if (error != std::errc() || end != text.end())
    refuse("'" + printable(text) + "' is no whole number in range");
  number = parsed;
}

void parse(std::string_view text, bool& flag) {
  if (text != "true" && text != "false") refuse("'" + printable(text) + "' is neither true nor false");
  flag = text == "true";
}

void parse(std::string_view text, std::string& string) { string = text; }
void parse(std::string_view text, BackendSetting& backend) { backend = text; }
void parse(std::string_view text, PrecisionSetting& precision) { precision = precision_named(text); }
void parse(std::string_view text, PassSet& passes) { passes = PassSet::preset(text); }

struct Key {
  std::string_view name;
  void (*set)(SessionOptions& options, std::string_view value);
};

template <auto Member>
void set(SessionOptions& options, std::string_view value) {
  parse(value, options.*Member);
}

constexpr Key kKeys[] = {
    {"backend", set<&SessionOptions::backend>},
    {"threads", set<&SessionOptions::threads>},
    {"precision", set<&SessionOptions::precision>},
    {"passes", set<&SessionOptions::passes>},
    {"enable", [](SessionOptions& options, std::string_view pass) { options.passes.enable(pass); }},
    {"disable", [](SessionOptions& options, std::string_view pass) { options.passes.disable(pass); }},
    {"cache_dir", set<&SessionOptions::cache_dir>},
    {"data_folder", set<&SessionOptions::data_folder>},
    {"max_cached_plans", set<&SessionOptions::max_cached_plans>},
    {"max_memory_bytes",
     [](SessionOptions& options, std::string_view value) { parse(value, options.limits.max_memory_bytes); }},
    {"priority", set<&SessionOptions::priority>},
    {"tune", set<&SessionOptions::tune>},
    {"strict", set<&SessionOptions::strict>},
    {"check_finite", set<&SessionOptions::check_finite>},
    {"recompile", set<&SessionOptions::recompile>},
    {"map_weights", set<&SessionOptions::map_weights>},
};

const Key& key_named(std::string_view name) {
  std::string known;
  for (const Key& key : kKeys) {
    if (key.name == name) return key;
    known.append(known.empty() ? "" : ", ").append(key.name);
  }
  refuse("unknown option '" + printable(name) + "'; there are " + known);
}

}  // namespace
}  // namespace graphopt::c

using namespace graphopt::c;

graphopt_error* graphopt_options_create(graphopt_options** options) {
  return hand_out(options, "options", [] { return new graphopt_options; });
}

graphopt_error* graphopt_options_set(graphopt_options* options, const char* key, const char* value) {
  return attempt([&] {
    const Key& found = key_named(required(key, "key"));
    try {
      found.set(required(options, "options")->session, required(value, "value"));
    } catch (const graphopt::Error& error) {
      throw graphopt::Error(error.code(), std::string(key) + ": " + error.what());
    }
  });
}

graphopt_error* graphopt_options_load(graphopt_options* options, const char* path) {
  return attempt([&] { required(options, "options")->session.load(required(path, "path")); });
}

void graphopt_options_free(graphopt_options* options) { delete options; }
