#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace graphopt::cli {

/// Aligned columns on standard output. Every cell is made printable.
class Table {
 public:
  enum class Align : uint8_t { Left, Right };

  struct Column {
    std::string heading;
    Align align = Align::Left;
  };

  static Column left(std::string_view heading) { return {std::string(heading), Align::Left}; }
  static Column right(std::string_view heading) { return {std::string(heading), Align::Right}; }

  explicit Table(std::vector<Column> columns);

  /// Two columns without headings, for labels and their values.
  static Table of_facts() { return Table({left(""), left("")}); }

  /// Takes one cell for each column.
  void add_row(std::vector<std::string> cells);

  bool empty() const { return rows_.empty(); }

  /// A column whose cells are all empty is left out.
  void print() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// A blank line and the table, if it has rows.
void print_section(const Table& table);

}  // namespace graphopt::cli
