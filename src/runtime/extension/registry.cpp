#include "runtime/extension/registry.h"

#include <graphopt/extension.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/fail.h"
#include "cpu/backend.h"
#include "platform/fork.h"
#include "runtime/backends.h"
#include "runtime/extension/backend.h"

namespace graphopt {
namespace {

bool is_well_formed(std::string_view name) {
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto may_follow = [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-';
  };
  return !name.empty() && is_letter(name.front()) && std::ranges::all_of(name, may_follow);
}

class Registry {
 public:
  static Registry& instance() {
    // Never destroyed, so that a session can be made while the program exits.
    static Registry& registry = *new Registry;
    return registry;
  }

  bool add(const std::string& name, BackendFactory factory) {
    const std::scoped_lock lock(mutex_);
    return factories_.emplace(name, std::move(factory)).second;
  }

  /// Nothing is ever removed, so the factory can be called without the lock.
  const BackendFactory* find(const std::string& name) const {
    const std::scoped_lock lock(mutex_);
    const auto found = factories_.find(name);
    return found == factories_.end() ? nullptr : &found->second;
  }

  std::vector<std::string> names() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> names;
    names.reserve(factories_.size());
    for (const auto& [name, factory] : factories_) names.push_back(name);
    return names;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, BackendFactory> factories_;
};

}  // namespace

void register_backend(const std::string& name, BackendFactory factory) {
  const Busy busy;
  guarded([&] { return text("cannot register the backend {}", quote(name)); },
          [&] {
            if (!is_well_formed(name)) {
              fail(ErrorCode::InvalidArgument,
                   "a name is a lower-case letter, then lower-case letters, digits, '_' or '-'");
            }
            if (std::ranges::count(runtime::built_in_backends(), name) > 0)
              fail(ErrorCode::InvalidArgument, "the name is graphopt's own");
            if (!factory) fail(ErrorCode::InvalidArgument, "its factory is empty");
            if (!Registry::instance().add(name, std::move(factory)))
              fail(ErrorCode::InvalidArgument, "the name is registered already");
          });
}

std::vector<std::string> runtime::extension_backends() {
  const Busy busy;
  return Registry::instance().names();
}

std::unique_ptr<target::Backend> runtime::make_extension_backend(const SessionOptions& options) {
  const std::string name = options.backend.substr(0, options.backend.find(':'));
  const BackendFactory* factory = Registry::instance().find(name);
  if (factory == nullptr) return nullptr;
  if (options.precision != Precision::Float32)
    fail(ErrorCode::Unsupported, "the {} backend offers float32 precision only", name);
  return extension::extend(cpu::make_backend(options), extension::Plugin(name, *factory, options));
}

}  // namespace graphopt
