#include "registry/registry.h"

#include <algorithm>
#include <mutex>

#include <absl/functional/function_ref.h>
#include "base/fail.h"
#include "platform/fork.h"
#include "registry/built_in.h"

namespace graphopt {
namespace {

using registry::Entry;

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

  void add(Entry entry) {
    const std::scoped_lock lock(mutex_);
    if (const auto taken = std::ranges::find(entries_, entry.name, &Entry::name); taken != entries_.end()) {
      const bool is_built_in = std::distance(entries_.begin(), taken) < built_in_;
      fail(ErrorCode::InvalidArgument, "the name is {}",
           is_built_in ? "graphopt's own" : "registered already");
    }
    const auto next = std::ranges::upper_bound(std::next(entries_.begin(), built_in_), entries_.end(),
                                               entry.name, {}, &Entry::name);
    entries_.insert(next, std::move(entry));
  }

  /// Nothing is ever removed, so the entry can be used without the lock.
  const Entry* find(const std::string& backend) const {
    const std::string name = backend.substr(0, backend.find(':'));
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, name, &Entry::name);
    return found != entries_.end() && (found->suffix != Entry::Suffix::None || name == backend) ? &*found
                                                                                                : nullptr;
  }

  void for_each(absl::FunctionRef<void(const Entry&)> visit) const {
    const Busy busy;
    const std::scoped_lock lock(mutex_);
    for (const Entry& entry : entries_) visit(entry);
  }

 private:
  mutable std::mutex mutex_;
  std::list<Entry> entries_ = registry::built_in_backends();  // Users' follow, sorted by name.
  std::ptrdiff_t built_in_ = std::ssize(entries_);
};

}  // namespace

std::unique_ptr<target::Backend> registry::make_backend(const SessionOptions& options) {
  if (const Entry* entry = Registry::instance().find(options.backend)) return entry->make(options);
  fail(ErrorCode::InvalidArgument, "unknown backend {}; there are {}", quote(options.backend),
       join(available_backends(), ", ", quote));
}

std::vector<options::BackendSyntax> options::known_backends() {
  std::vector<BackendSyntax> known;
  Registry::instance().for_each([&](const BackendSyntax& syntax) { known.push_back(syntax); });
  return known;
}

std::vector<std::string> available_backends() {
  std::vector<std::string> names;
  Registry::instance().for_each([&](const Entry& entry) {
    if (entry.is_built) names.push_back(entry.name);
  });
  return names;
}

void register_backend(const std::string& name, BackendFactory factory) {
  const Busy busy;
  guarded([&] { return text("cannot register the backend {}", quote(name)); },
          [&] {
            if (!is_well_formed(name)) {
              fail(ErrorCode::InvalidArgument,
                   "a name is a lower-case letter, then lower-case letters, digits, '_' or '-'");
            }
            if (!factory) fail(ErrorCode::InvalidArgument, "its factory is empty");
            Registry::instance().add(registry::custom_backend(name, std::move(factory)));
          });
}

}  // namespace graphopt
