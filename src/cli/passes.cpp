#include <fmt/format.h>
#include <graphopt/passes.h>

#include "commands.h"
#include "json.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

void print_tables(const std::vector<PassInfo>& passes) {
  Table table(
      {Table::left("Pass"), Table::left("Stage"), Table::left("Default"), Table::left("Description")});
  for (const PassInfo& pass : passes) {
    table.add_row({pass.name, pass.stage, pass.on_by_default ? "on" : "off", pass.description});
    if (!pass.aliases.empty())
      table.add_row({"", "", "", fmt::format("(also: {})", join(pass.aliases, ", "))});
  }
  table.print();
}

}  // namespace

ExitStatus passes_command(const Arguments& arguments) {
  const std::vector<PassInfo> passes = available_passes();
  arguments.format == Format::Json ? print_json(passes) : print_tables(passes);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
