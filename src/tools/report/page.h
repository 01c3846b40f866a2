#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tools/report/drawing.h"

namespace graphopt::tools {

/// Markup. Text becomes it by being escaped, so a model's names cannot get into a page in any other way.
class Html {
 public:
  Html() = default;
  Html(std::string_view words);
  Html(const std::string& words) : Html(std::string_view(words)) {}
  Html(const char* words) : Html(std::string_view(words)) {}

  /// `tip` shows when the pointer rests on it.
  static Html element(std::string_view tag, std::string_view style, const Html& content,
                      std::string_view tip = {});

  static Html picture(const Drawing& drawing, std::string_view description);

  /// `share` goes from 0 to 1.
  static Html bar(double share, std::string_view colour);

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) { return first += second; }

  const std::string& markup() const { return markup_; }

 private:
  static Html trusted(std::string markup);

  std::string markup_;
};

class HtmlTable {
 public:
  struct Column {
    std::string_view heading;
    std::string_view style;  ///< "number", "name" or nothing.
  };

  explicit HtmlTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add_row(std::initializer_list<Html> cells);

  /// Nothing if it has no rows.
  Html html() const;

 private:
  std::vector<Column> columns_;
  Html rows_;
};

Html note(const Html& words);
Html folded(const Html& summary, const Html& content);

class Page {
 public:
  void add_section(std::string_view heading, const Html& content);

  std::string document(std::string_view title, const Html& header) const;

 private:
  std::string contents_;
  std::string sections_;
  size_t count_ = 0;
};

}  // namespace graphopt::tools
