#include <graphopt/option_table.h>

#include "options/option.h"

namespace graphopt {
namespace {

using SessionField = options::Field<SessionOptions>;

const SessionField& field_named(std::string_view name) {
  const auto name_of = [](const options::Option& option) -> const std::string& { return option.field.name; };
  const std::span<const options::Option> all = options::all_options();
  const auto found = std::ranges::find(all, name, name_of);
  if (found == all.end())
    fail(ErrorCode::InvalidArgument, "unknown option {}; there are {}", quote(name),
         join(all, ", ", name_of));
  return found->field;
}

OptionInfo info_of(const options::Option& option) {
  const size_t space = option.flag.find(' ');
  return {option.field.name, std::string(option.flag.substr(0, space)),
          std::string(space != std::string_view::npos ? option.flag.substr(space + 1) : ""),
          option.field.is_repeatable,
          std::string(option.help) + (option.choices != nullptr ? ": " + join(option.choices(), ", ") : "")};
}

void read_option(SessionOptions& target, std::string_view name, const options::Input& input) {
  const SessionField& field = field_named(name);
  SessionOptions changed = target;
  // A file's table adds to the option, but the caller's replaces it.
  if (std::holds_alternative<options::Input::Table>(input.data)) field.copy({}, changed);
  field.read(input, changed);
  target = std::move(changed);
}

}  // namespace

std::vector<OptionInfo> available_options() {
  return guarded([] {
    std::vector<OptionInfo> infos;
    std::ranges::transform(options::all_options(), std::back_inserter(infos), info_of);
    return infos;
  });
}

OptionValue get_option(const SessionOptions& options, std::string_view name) {
  return guarded([&] { return field_named(name).write(options); });
}

void set_option(SessionOptions& options, std::string_view name, const OptionValue& value) {
  guarded([&] { read_option(options, name, options::Input::from(value)); });
}

void parse_option(SessionOptions& options, std::string_view name, std::string_view text) {
  guarded([&] { read_option(options, name, options::Input().with_text(text)); });
}

}  // namespace graphopt
