#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/op.h"

// The ops that a program adds with register_op().

namespace graphopt::ops {

inline constexpr std::string_view kDomainSeparator = "::";

/// What such an op is called in the IR.
std::string custom_op_name(std::string_view domain, std::string_view name);

std::vector<std::string> custom_op_names();
bool is_custom_op(std::string_view name);
ir::OpPtr make_custom_op(std::string_view name, const ir::Attributes& attributes);

}  // namespace graphopt::ops
