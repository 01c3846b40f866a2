#include <graphopt/output_files.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "options/file.h"
#include "options/toml.h"
#include "platform/file.h"
#include "platform/output_file.h"

// Edits a file that a person may have written, by replacing the statements of the options that change.

namespace graphopt::options {
namespace {

/// A key with its value, a table's header, or a line with neither.
struct Statement {
  std::string source;
  std::string option;  ///< The top-level key that it belongs to; empty for a comment or a blank line.
  bool is_in_table = false;
};

using Statements = std::vector<Statement>;

/// Marks the lines on which a value goes on into the next.
void mark_continued(const Input& value, std::set<size_t>& lines) {
  for (size_t line = value.line; line < value.last_line; ++line) lines.insert(line);
  if (const auto* list = std::get_if<Input::List>(&value.data)) {
    for (const Input& item : list->items) mark_continued(item, lines);
  } else if (const auto* table = std::get_if<Input::Table>(&value.data)) {
    for (const Input& item : table->items) mark_continued(item, lines);
  }
}

std::string option_of(const std::string& statement) {
  const Input parsed = parse_toml(statement);
  const std::string key = canonical_key(parsed.as_table().front().key);
  return key == "enable" || key == "disable" ? "passes" : key;
}

Statements statements_of(const std::string& source) {
  const Input document = parse_toml(source);
  std::set<size_t> continued;
  for (const Input& item : document.as_table()) mark_continued(item, continued);

  Statements statements;
  std::string table;
  std::string statement;
  std::istringstream lines(source);
  size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    statement += line + '\n';
    if (continued.contains(++number)) continue;
    const char first = statement[statement.find_first_not_of(" \t\r\xEF\xBB\xBF")];
    if (first == '[') table = option_of(statement);
    const bool is_comment = first == '#' || first == '\n';
    const std::string option = is_comment ? "" : table.empty() ? option_of(statement) : table;
    statements.push_back({std::exchange(statement, {}), option, !table.empty()});
  }
  return statements;
}

std::string source_of(const Statements& statements, std::string_view option) {
  return join(statements, "",
              [&](const Statement& each) { return each.option == option ? each.source : ""; });
}

/// Keys go before the first table, and tables at the end unless they have a place already.
void replace_option(Statements& file, const Statements& wanted, const std::string& option) {
  const auto sample = std::ranges::find(wanted, option, &Statement::option);
  const bool is_table = sample != wanted.end() && sample->is_in_table;
  Statement fresh{source_of(wanted, option), option, is_table};
  auto place = std::ranges::find(file, option, &Statement::option);
  if (place == file.end() || place->is_in_table != is_table) {
    const auto is_key = [](const Statement& each) { return !each.option.empty() && !each.is_in_table; };
    place = is_table ? file.end() : std::find_if(file.rbegin(), file.rend(), is_key).base();
    if (is_table) fresh.source.insert(0, "\n");
  }
  for (Statement& each : file) {
    if (each.option == option) each.source.clear();
  }
  file.insert(place, fresh);
}

std::string updated(const std::string& source, const SessionOptions& before, const std::string& wanted) {
  Statements file = statements_of(source);
  const Statements old_statements = statements_of(to_toml(before));
  const Statements new_statements = statements_of(wanted);
  std::vector<std::string> seen{""};
  for (const Statements* statements : {&new_statements, &old_statements}) {
    for (const Statement& each : *statements) {
      if (std::ranges::count(seen, each.option) > 0) continue;
      seen.push_back(each.option);
      if (source_of(old_statements, each.option) != source_of(new_statements, each.option))
        replace_option(file, new_statements, each.option);
    }
  }
  return join(file, "", [](const Statement& each) { return each.source; });
}

}  // namespace
}  // namespace graphopt::options

void graphopt::update_options_file(const std::string& path, const SessionOptions& options) {
  guarded([&] {
    std::string contents = options::to_toml(options);
    if (std::error_code missing; Destination(path).way != Destination::Way::Stream &&
                                 std::filesystem::file_size(path, missing) > 0 && !missing) {
      const SessionOptions before = SessionOptions().load(path);
      contents = options::updated(read_file(path), before, contents);
    }
    write_output(path, {contents});
  });
}
