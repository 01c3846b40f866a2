#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace graphopt::tools {

using Json = nlohmann::ordered_json;

/// In ASCII, and with a final newline. A model's names need not be UTF-8: stray bytes become U+FFFD.
inline std::string dump_json(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace graphopt::tools
