#pragma once

#include <graphopt/tensor.h>

#include <string>
#include <string_view>

namespace graphopt::runtime {

/// Throws ErrorCode::NotFinite for the first NaN or infinity in a tensor on the host. `role` is "input" or
/// "output".
void check_finite(const Tensor& tensor, std::string_view role, const std::string& name);

}  // namespace graphopt::runtime
