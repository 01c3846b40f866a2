#include "options/file.h"

#include "options/option.h"
#include "platform/file.h"
#include "platform/output_file.h"

namespace graphopt::options {
namespace {

constexpr int64_t kFileFormat = 1;
constexpr uint64_t kLargestFile = 1 << 20;

/// Before anything else, as a later format may have keys that are unknown here.
void check_format(const Input& document) {
  const std::span<const Input> items = document.as_table();
  const auto format =
      std::ranges::find(items, "format", [](const Input& item) { return canonical_key(item.key); });
  if (format == items.end())
    fail(ErrorCode::InvalidArgument, "it has no format version; begin it with the line: format = {}",
         kFileFormat);
  if (const int64_t version = format->as_integer(1); version > kFileFormat)
    format->refuse(
        text("the format {} is from a later release; this one reads up to {}", version, kFileFormat));
}

}  // namespace

std::string to_toml(const SessionOptions& options) {
  std::string keys = text(
      "# Options for graphopt: --options FILE, or SessionOptions::load().\nformat = {}\n\n", kFileFormat);
  std::string sections;
  for (const Option& option : all_options()) {
    if (!option.has(InFile) || (!option.has(AlwaysWritten) && option.is_default(options))) continue;
    const OptionValue value = option.field.write(options);
    (is_toml_section(value) ? sections : keys) +=
        toml_statement(option.field.name, value, option.file_comment);
  }
  std::string file = keys + sections;
  // A dimension's name need not be UTF-8, but TOML must. The parser is slow, and all ASCII is safe.
  if (std::ranges::any_of(file, [](unsigned char byte) { return byte > 0x7F; }))
    guarded([] { return "the options cannot be written as TOML"; }, [&] { parse_toml(file); });
  return file;
}

void read_toml(const std::string& source, SessionOptions& options) {
  const Input document = parse_toml(source);
  check_format(document);
  std::vector<const Option*> stored;
  std::vector<std::string> keys;
  for (const Option& option : all_options()) {
    if (!option.has(InFile)) continue;
    stored.push_back(&option);
    keys.push_back(option.field.name);
  }
  keys.emplace_back("format");
  const std::vector<const Input*> given = match_keys(document, keys);
  for (size_t i = 0; i < stored.size(); ++i) {
    if (given[i] != nullptr) stored[i]->field.read(*given[i], options);
  }
}

}  // namespace graphopt::options

graphopt::SessionOptions& graphopt::SessionOptions::load(const std::string& path) {
  using options::kLargestFile;
  const InputFile file(path);
  SessionOptions changed = *this;
  guarded([&] { return "cannot read the options " + quote(path); },
          [&] {
            if (file.size() > kLargestFile)
              fail(ErrorCode::InvalidArgument, "it has more than {} bytes", kLargestFile);
            options::read_toml(file.head(kLargestFile), changed);
          });
  return *this = std::move(changed);
}

void graphopt::SessionOptions::save(const std::string& path) const {
  write_output(path, {options::to_toml(*this)});
}
