#include "runtime/checks/strict.h"

#include <algorithm>

#include "base/fail.h"
#include "compile/partitioner.h"

namespace graphopt::runtime {

void require_one_plan(const ir::Graph& graph) {
  if (compiler::fits_one_plan(graph)) return;
  const std::vector<compiler::Partition> partitions = compiler::partition_graph(graph);
  const auto later = std::ranges::find_if(partitions, [](const compiler::Partition& partition) {
    return !partition.is_subgraph || std::ranges::count(partition.decides_shape, true) > 0;
  });
  fail(ErrorCode::Unsupported,
       "a strict session needs one plan that follows from the input shapes, and none can hold {}",
       later != partitions.end() && !later->nodes.empty() ? describe(*later->nodes.front())
                                                          : "strings or sequences");
}

bool PreparedShapes::contains(compiler::ShapeKey shapes) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(
      prepared_, [&](const std::vector<Shape>& known) { return compiler::matches(known, shapes); });
}

void PreparedShapes::add(compiler::ShapeKey shapes, absl::FunctionRef<void()> compile) {
  const std::scoped_lock adding(adding_);
  if (contains(shapes)) return;
  if (prepared_.size() == capacity_)
    fail(ErrorCode::InvalidArgument,
         "a strict session has prepared all the {} shapes that max_cached_plans allows", capacity_);
  compile();
  const std::scoped_lock lock(mutex_);
  prepared_.push_back(compiler::copy_shapes(shapes));
}

void PreparedShapes::for_each(absl::FunctionRef<void(compiler::ShapeKey)> visit) const {
  for (const std::vector<Shape>& known : prepared_) {
    std::vector<const Shape*> shapes(known.size());
    std::ranges::transform(known, shapes.begin(), [](const Shape& shape) { return &shape; });
    visit(shapes);
  }
}

void PreparedShapes::require(compiler::ShapeKey shapes) const {
  if (contains(shapes)) return;
  const std::scoped_lock lock(mutex_);
  const auto to_text = [](const std::vector<Shape>& set) {
    return join(set, " ", [](const Shape& shape) { return to_string(shape); });
  };
  fail(ErrorCode::InvalidInput,
       "the session is strict, and prepare() was not given the input shapes {}; it has {}",
       to_text(compiler::copy_shapes(shapes)), prepared_.empty() ? "none" : join(prepared_, ", ", to_text));
}

}  // namespace graphopt::runtime
