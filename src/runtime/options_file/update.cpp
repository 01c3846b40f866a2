#include <graphopt/output_files.h>

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "platform/file.h"
#include "platform/output_file.h"
#include "runtime/options_file/document.h"
#include "runtime/options_file/text.h"

// Edits a file that a person may have written, by exchanging the statements of the options that change.

namespace graphopt::runtime::options_file {
namespace {

/// A key with its value, a table's header, or a line with neither.
struct Statement {
  std::string source;
  std::string option;  ///< The top-level key that it belongs to; empty for a comment or a blank line.
  bool is_in_table = false;
};

using Statements = std::vector<Statement>;

/// Up to the first line's end that is in no brackets. No string runs over several lines.
size_t length_of_statement(std::string_view source) {
  size_t brackets = 0;
  char until = 0;  // What ends the string or the comment that we are in.
  for (size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (c == '\n' && brackets == 0) return i + 1;
    if (until != 0) {
      if (until == '"' && c == '\\') ++i;
      if (c == until) until = 0;
    } else if (c == '"' || c == '\'' || c == '#') {
      until = c == '#' ? '\n' : c;
    } else {
      brackets += static_cast<size_t>(c == '[' || c == '{') - static_cast<size_t>(c == ']' || c == '}');
    }
  }
  return source.size();
}

std::string option_of(const std::string& statement) {
  const std::string key = canonical(std::get<Entry::Table>(parse_document(statement).value).items.at(0).key);
  return key == "enable" || key == "disable" ? "passes" : key;
}

Statements split(std::string_view source) {
  Statements statements;
  std::string table;
  while (!source.empty()) {
    std::string statement(source.substr(0, length_of_statement(source)));
    source.remove_prefix(statement.size());
    if (!statement.ends_with('\n')) statement += '\n';
    const char first = statement[statement.find_first_not_of(" \t\r\xEF\xBB\xBF")];
    if (first == '[') table = option_of(statement);
    const bool is_remark = first == '#' || first == '\n';
    const std::string option = is_remark ? "" : table.empty() ? option_of(statement) : table;
    statements.push_back({statement, option, !table.empty()});
  }
  return statements;
}

std::string source_of(const Statements& statements, std::string_view option) {
  return join(statements, "",
              [&](const Statement& each) { return each.option == option ? each.source : ""; });
}

/// Keys go before the first table, and tables at the end unless they have a place already.
void exchange(Statements& file, const Statements& wanted, const std::string& option) {
  const auto model = std::ranges::find(wanted, option, &Statement::option);
  const bool is_table = model != wanted.end() && model->is_in_table;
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
  Statements file = split(source);
  const Statements old_words = split(text_of(before));
  const Statements new_words = split(wanted);
  std::vector<std::string> seen{""};
  for (const Statements* words : {&new_words, &old_words}) {
    for (const Statement& each : *words) {
      if (std::ranges::count(seen, each.option) > 0) continue;
      seen.push_back(each.option);
      if (source_of(old_words, each.option) != source_of(new_words, each.option))
        exchange(file, new_words, each.option);
    }
  }
  return join(file, "", [](const Statement& each) { return each.source; });
}

}  // namespace
}  // namespace graphopt::runtime::options_file

void graphopt::update_options_file(const std::string& path, const SessionOptions& options) {
  using namespace runtime::options_file;
  guarded([&] {
    std::string contents = checked_text_of(options);
    if (std::error_code missing; Destination(path).way != Destination::Way::Stream &&
                                 std::filesystem::file_size(path, missing) > 0 && !missing) {
      const SessionOptions before = SessionOptions().load(path);
      contents = updated(read_file(path), before, contents);
    }
    write_output(path, {contents});
  });
}
