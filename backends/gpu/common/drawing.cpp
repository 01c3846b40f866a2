#include <set>

#include "base/format.h"
#include "base/markup.h"
#include "gpu/common/executable.h"

// A Graphviz picture of an executable's launches, copies and buffers.

namespace graphopt::gpu {
namespace {

std::string as_label(std::string_view name) { return as_dot(quote(name)); }

std::string_view name_of(Access access) {
  if (access == Access::Update) return "read-write";
  return access == Access::Read ? "read-only" : "write-only";
}

class Drawing {
 public:
  explicit Drawing(const Executable& executable) : plan_(executable.plan()), executable_(executable) {}

  std::string draw() && {
    const std::vector<CommandRange>& ranges = executable_.whole()->ranges;
    for (size_t i = 0; i < ranges.size(); ++i) draw_recording(i, ranges[i]);
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      const Executable::Action& action = executable_.actions()[step];
      if (action.kind != Kind::Upload && action.kind != Kind::Download) continue;
      const bool is_upload = action.kind == Kind::Upload;
      nodes_ += text("  copy{} [shape=cds, label=\"{}\\n{}\"];\n", step, is_upload ? "upload" : "download",
                     as_label(plan_.steps[step].node->input(0)->name));
      draw_use(text("copy{}", step), {action.span, is_upload ? Access::Write : Access::Read});
    }
    return text("digraph launches {{\n{}{}}}\n", nodes_, edges_);
  }

 private:
  using Kind = Executable::Action::Kind;

  void draw_recording(size_t number, CommandRange range) {
    const auto entries =
        std::span(executable_.command_list().entries()).subspan(range.begin, range.end - range.begin);
    const std::vector<std::vector<size_t>> dependencies = find_dependencies(entries);
    std::string cluster = text("  subgraph cluster{0} {{\n    label=\"recording {0}\";\n", number);
    for (size_t i = 0; i < entries.size(); ++i) {
      const std::string launch = text("launch{}", range.begin + i);
      const std::vector<ir::Origin>& origins = plan_.steps[entries[i].step].node->origins;
      cluster += text("    {} [shape=box, label=\"{}\\n{}\"];\n", launch, entries[i].label,
                      origins.empty() ? "" : as_label(origins.front().name));
      for (const size_t earlier : dependencies[i])
        edges_ += text("  launch{} -> {} [style=bold];\n", range.begin + earlier, launch);
      for (const CommandList::Use& use : entries[i].uses) draw_use(launch, use);
    }
    nodes_ += cluster + "  }\n";
  }

  void draw_use(const std::string& user, const CommandList::Use& use) {
    const std::string buffer = draw_buffer(use.span);
    if (use.access != Access::Write) edges_ += text("  {} -> {} [color=gray];\n", buffer, user);
    if (use.access != Access::Read) edges_ += text("  {} -> {} [color=gray];\n", user, buffer);
  }

  std::string draw_buffer(Span span) {
    std::string name = text("buffer{}_{}_{}", span.allocation, span.offset, span.bytes);
    if (!buffers_.insert(name).second) return name;
    const CommandList::Allocation& allocation = executable_.command_list().allocations()[span.allocation];
    const std::string place =
        span.allocation == CommandList::kArena
            ? text("arena+{}", span.offset)
            : text("{} {}", name_of(allocation.access()), allocation.weight ? "weight" : "buffer");
    nodes_ += text("  {} [color=gray, label=\"{}\\n{} bytes\"];\n", name, place, span.bytes);
    return name;
  }

  const target::Plan& plan_;
  const Executable& executable_;
  std::string nodes_;
  std::string edges_;
  std::set<std::string> buffers_;
};

}  // namespace

std::string Executable::draw_launches() const { return Drawing(*this).draw(); }

}  // namespace graphopt::gpu
