#pragma once

#include <graphopt/export.h>

#include <string>
#include <string_view>
#include <vector>

namespace graphopt {

struct PassInfo {
  std::string name;
  std::vector<std::string> aliases;
  /// "simplify", "fuse", "quantize", "combine", "precision", "place", "layout", "chain" or "memory".
  std::string stage;
  bool on_by_default = true;
  std::string description;
  bool is_portable = false;  ///< Whether optimize_model() runs it.
};

/// Every pass, in the order in which they run.
GRAPHOPT_API std::vector<PassInfo> available_passes();

/// "default" and "none"; for programs that load often, "quick" and "minimal"; and ONNX Runtime's levels,
/// "basic", "extended" and "all".
GRAPHOPT_API std::vector<std::string> available_presets();

/// The passes that a session runs. Names and aliases match in any letter case; an unknown one is an Error
/// that suggests the nearest.
class GRAPHOPT_API PassSet {
 public:
  /// The passes of defaults(), or those of a compiled file.
  PassSet();

  static PassSet defaults();
  static PassSet none();

  /// One of available_presets(), in any letter case.
  static PassSet preset(std::string_view name);

  PassSet& enable(std::string_view name);
  PassSet& disable(std::string_view name);
  bool contains(std::string_view name) const;

  /// The enabled passes, in the order in which they run.
  std::vector<std::string> names() const;

  /// This set, with `base` deciding each pass that no preset, enable() or disable() has.
  PassSet over(const PassSet& base) const;

 private:
  PassSet& set(std::string_view name, bool is_enabled);

  std::vector<bool> enabled_;
  std::vector<bool> is_set_;
};

}  // namespace graphopt
