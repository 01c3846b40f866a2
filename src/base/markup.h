#pragma once

#include <string>
#include <string_view>

// Text that stays text, whatever it holds, in each format that we write.

namespace graphopt {

/// For an element's content or a quoted attribute, in HTML and in SVG.
std::string as_html(std::string_view text);

/// For a quoted label, in which Graphviz reads both backslashes and HTML's entities.
std::string as_dot(std::string_view text);

/// A whole cell, which no spreadsheet takes for a formula.
std::string as_csv(std::string_view text);

/// Printable, and of at most `letters` code points. The end is kept, where exporters' names differ.
std::string shortened(std::string_view text, size_t letters);

}  // namespace graphopt
