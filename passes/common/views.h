#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/common/strided_view.h"

namespace graphopt::passes {

/// `result` as a view of a tensor with the dimensions `source`, given its producer's first input as one.
/// Nothing unless the producer provably only picks elements, and succeeds, for all values of the free sizes.
std::optional<ops::StridedView> follow_view(const ops::StridedView& input, const ir::Dims& source,
                                            const ir::Value& result);

}  // namespace graphopt::passes
