#pragma once

#include "ir/composite.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// The base of an op that the passes make from several ONNX ops. `Self` defines decompose() in place of
/// infer() and compute().
template <class Self>
struct CompositeOp : Definition<Self, ir::Composite> {
  static constexpr bool kIsStandard = false;
};

}  // namespace graphopt::ops
