#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include "base/format.h"
#include "gpu/codegen/position.h"
#include "gpu/common/launch.h"

namespace graphopt::gpu::codegen {

/// A name or a literal for each lane of a position.
using Values = std::vector<std::string>;

/// The number of the work-group, and that of the work-item within it.
inline Index group() { return Index("GROUP"); }
inline Index item() { return Index("ITEM"); }

/// Writes one kernel. Its parameters, and what it does to each, follow from the views that it touches.
class Writer {
 public:
  using Body = absl::FunctionRef<void()>;

  explicit Writer(std::string label) { launch_.label = std::move(label); }

  void set_grid(const Extent& groups, int64_t group_size);

  /// For a kernel whose output may lie on an input.
  void allow_aliasing() { kernel_.may_alias = true; }

  /// The free extents in its text become its arguments.
  Launch finish();

  // Statements. Each name is a stem and a number of its own.

  template <class... Args>
  void line(Pattern<Args...> pattern, const Args&... arguments) {
    kernel_.body += std::string(2 * depth_, ' ') + text<Args...>(pattern, arguments...) + '\n';
  }

  std::string fresh_name(std::string_view stem);
  Index let(std::string_view stem, const Index& value);
  std::string define(std::string_view type, std::string_view stem, std::string_view value);
  std::string variable(std::string_view type, std::string_view stem, std::string_view value);

  /// One variable for each lane.
  Values floats(std::string_view stem, int64_t lanes, std::string_view value);

  /// An array in the work-group's local memory, on a multiple of 16 bytes.
  std::string shared(std::string_view type, std::string_view stem, int64_t count);

  void block(std::string_view head, Body body);

  /// An empty condition always holds.
  void when(std::string_view condition, Body body);

  void loop(const Index& first, const Extent& end, int64_t step, absl::FunctionRef<void(const Index&)> body);

  /// Extends a position by each step of a walk in turn.
  void for_each(const Position& at, const Walk& walk, absl::FunctionRef<void(const Position&)> body);

  /// Gives each work-item its own `lanes` steps of the walk, and ends those that have none. Sets the grid.
  Position spread(const Walk& walk, int64_t lanes = 1);

  // Memory.

  /// The parameter that holds the view.
  std::string pointer(const TensorView& view, Access access);

  /// Gives `outside` where the position or the source ends. Several lanes need Walk::reads_as_float4().
  Values load(const Source& source, const Position& at, std::string_view outside = "0");
  std::string load_one(const Source& source, const Position& at) { return load(source, at).front(); }

  /// Several lanes need Walk::moves_as_float4().
  void store(const TensorView& view, const Position& at, const Values& values);

  void raise_fault();

 private:
  void spill_sizes();

  Launch launch_;
  GeneratedKernel kernel_;
  std::string shared_arrays_;
  size_t depth_ = 1;
  size_t names_ = 0;
};

}  // namespace graphopt::gpu::codegen
