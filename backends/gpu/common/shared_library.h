#pragma once

#include <string>
#include <type_traits>

namespace graphopt::gpu {

/// A vendor's library, opened at run time so that libgraphopt loads without it. It is never closed: drivers
/// keep threads and exit handlers. Every failure is BackendUnavailable.
class SharedLibrary {
 public:
  /// `remedy` tells the user how to get it, or a version that has what is missing.
  SharedLibrary(std::string name, std::string remedy);

  /// Null if the library lacks it.
  void* find(const char* symbol) const;

  template <class Function>
    requires std::is_function_v<Function>
  void bind(Function*& pointer, const char* symbol) const {
    pointer = reinterpret_cast<Function*>(require(symbol));
  }

 private:
  void* require(const char* symbol) const;

  std::string name_;
  std::string remedy_;
  void* handle_;
};

}  // namespace graphopt::gpu
