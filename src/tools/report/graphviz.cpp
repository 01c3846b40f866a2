#include <graphopt/explain.h>

#include "base/format.h"
#include "base/markup.h"
#include "platform/library_call.h"

namespace graphopt {
namespace {

std::string dot_of(const Outline& outline) {
  constexpr size_t kMostNames = 4;
  const auto line = [](std::string_view words) { return as_dot(shortened(words, 100)); };
  std::string dot =
      "digraph model {\n  node [shape=box, style=rounded, fontname=\"sans-serif\", fontsize=10];\n";
  for (size_t i = 0; i < outline.size(); ++i) {
    const auto& [kind, op, names, output, inputs] = outline[i];
    std::string label = line(op);
    for (size_t n = 0; n < names.size() && n < kMostNames; ++n) label += "\\n" + line(names[n]);
    if (names.size() > kMostNames) label += text("\\nand {} more", names.size() - kMostNames);
    dot += text("  n{} [label=\"{}\\n{}\"{}];\n", i, label, line(output),
                kind == OutlineNode::Kind::Op ? "" : ", style=\"rounded,filled\"");
    for (const size_t input : inputs) dot += text("  n{} -> n{};\n", input, i);
  }
  return dot + "}\n";
}

}  // namespace

std::string to_dot(const Outline& outline) {
  return library_call([&] { return dot_of(outline); });
}

}  // namespace graphopt
