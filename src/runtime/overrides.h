#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "artifact/model_copy.h"
#include "base/small_vector.h"
#include "runtime/program.h"

namespace graphopt::runtime {

/// The programs for runs that feed overridable inputs. Thread-safe.
///
/// The usual program has folded those inputs' defaults into other weights, and freed the originals. So each
/// set of fed inputs gets a program of its own, from a copy of the model that stays out of memory until then.
class Overrides {
 public:
  enum class Missing : uint8_t { Compile, RefuseIfStrict };

  /// It borrows `usual`. `initializers` are those that the options had.
  Overrides(const Program& usual, artifact::ModelCopy model,
            const std::map<std::string, Tensor>& initializers);

  /// Null if none of these tensors, values or shapes is for an overridable input.
  template <class Named>
  std::shared_ptr<const Program> program_for(const Named& given, Missing missing) const {
    Fed fed;
    for (const auto& entry : given) {
      if (const auto found = numbers_.find(entry.first); found != numbers_.end())
        fed.push_back(found->second);
    }
    if (fed.empty()) return nullptr;
    std::ranges::sort(fed);
    return program_that_feeds(fed, missing);
  }

 private:
  /// Sorted indexes into the overridable inputs.
  using Fed = SmallVector<size_t, 16>;

  struct Variant {
    explicit Variant(Fed inputs) : fed(std::move(inputs)) {}

    Fed fed;
    std::mutex loading;
    std::shared_ptr<const Program> program;
  };

  std::shared_ptr<const Program> program_that_feeds(const Fed& fed, Missing missing) const;
  std::shared_ptr<Variant> variant_for(const Fed& fed, Missing missing) const;
  std::unique_ptr<Program> load(const Fed& fed) const;
  std::string names_of(const Fed& fed) const;

  const Program& usual_;
  artifact::ModelCopy model_;
  SessionOptions options_;
  std::unordered_map<std::string_view, size_t> numbers_;

  mutable std::mutex mutex_;
  mutable std::list<std::shared_ptr<Variant>> variants_;  // The most recently used first.
};

}  // namespace graphopt::runtime
