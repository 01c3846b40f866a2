#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace graphopt {

/// A size, or else -1 and perhaps a name.
struct DeclaredDimension {
  int64_t size = -1;
  std::string name;
};

/// What a model's file says of itself.
struct ModelMetadata {
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  std::string description;
  std::string graph_name;
  int64_t model_version = 0;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;          ///< By domain; the default one is "".
  std::map<std::string, std::string> properties;  ///< Such as a detector's class names.

  /// The names of the graph's inputs in its order, whether they are required or overridable.
  std::vector<std::string> input_names;

  std::string graph_description;

  /// For the outputs that declare a shape. It is only a hint; Session::outputs() has what the graph implies.
  std::map<std::string, std::vector<DeclaredDimension>> output_shapes;
};

}  // namespace graphopt
