#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graphopt::fuzz {

/// Changes a few fields of an ONNX model, which changes to its bytes would mostly leave unreadable.
std::optional<std::string> mutate_model(std::string_view bytes, uint32_t seed);

}  // namespace graphopt::fuzz
