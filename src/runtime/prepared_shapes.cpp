#include "runtime/prepared_shapes.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/stages.h"

namespace graphopt::runtime {
namespace {

std::vector<Shape> copy_of(compiler::ShapeKey shapes) {
  std::vector<Shape> copies;
  for (const Shape* shape : shapes) copies.push_back(*shape);
  return copies;
}

}  // namespace

void require_one_plan(const ir::Graph& graph) {
  if (is_one_segment(graph)) return;
  const std::vector<Stage> stages = cut_into_stages(graph);
  const auto later = std::ranges::find_if(stages, [](const Stage& stage) {
    return !stage.is_segment || std::ranges::count(stage.is_bound, true) > 0;
  });
  fail(ErrorCode::Unsupported,
       "a strict session needs one plan that follows from the input shapes, and none can hold {}",
       later != stages.end() && !later->nodes.empty() ? describe(*later->nodes.front())
                                                      : "strings or sequences");
}

bool PreparedShapes::contains(compiler::ShapeKey shapes) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(prepared_, [&](const std::vector<Shape>& known) {
    return std::ranges::equal(known, shapes,
                              [](const Shape& kept, const Shape* asked) { return kept == *asked; });
  });
}

void PreparedShapes::add(compiler::ShapeKey shapes, absl::FunctionRef<void()> compile) {
  const std::scoped_lock adding(adding_);
  if (contains(shapes)) return;
  if (prepared_.size() == capacity_)
    fail(ErrorCode::InvalidArgument,
         "a strict session has prepared all the {} shapes that max_cached_plans allows", capacity_);
  compile();
  const std::scoped_lock lock(mutex_);
  prepared_.push_back(copy_of(shapes));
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
  const auto spell = [](const std::vector<Shape>& set) {
    return join(set, " ", [](const Shape& shape) { return to_string(shape); });
  };
  fail(ErrorCode::InvalidInput,
       "the session is strict, and prepare() was not given the input shapes {}; it has {}",
       spell(copy_of(shapes)), prepared_.empty() ? "none" : join(prepared_, ", ", spell));
}

}  // namespace graphopt::runtime
