#include "table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "text.h"

namespace graphopt::cli {
namespace {

/// Terminal cells, not bytes: fmt knows the widths of characters, and tells them by how much it pads.
size_t display_width(std::string_view text) {
  const size_t field = 2 * text.size();
  return field - (fmt::formatted_size("{:{}}", text, field) - text.size());
}

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

void Table::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  std::vector<size_t> widths;
  std::vector<std::string> headings;
  std::vector<std::string> rules;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string& heading = columns_[i].heading;
    size_t width = 0;
    for (const auto& row : rows_) width = std::max(width, display_width(row[i]));
    widths.push_back(width == 0 ? 0 : std::max(width, heading.size()));
    headings.push_back(heading);
    rules.emplace_back(heading.empty() ? 0 : widths.back(), '-');
  }

  const auto print_row = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (widths[i] == 0) continue;
      line += columns_[i].align == Align::Left ? fmt::format("{:<{}}  ", cells[i], widths[i])
                                               : fmt::format("{:>{}}  ", cells[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    if (!line.empty()) fmt::println("{}", line);
  };
  print_row(headings);
  print_row(rules);
  std::ranges::for_each(rows_, print_row);
}

void print_section(const Table& table) {
  if (table.empty()) return;
  fmt::println("");
  table.print();
}

}  // namespace graphopt::cli
