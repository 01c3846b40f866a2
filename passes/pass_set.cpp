#include <graphopt/passes.h>

#include <algorithm>

#include "base/fail.h"
#include "base/spelling.h"
#include "passes/pipeline.h"

namespace graphopt {

size_t passes::pass_index(std::string_view name) {
  const auto exact = std::ranges::find(catalogue(), name, &Pass::name);
  if (exact != catalogue().end()) return exact - catalogue().begin();
  const auto matches = [&](std::string_view spelling) { return equal_ignoring_case(name, spelling); };
  for (size_t i = 0; i < catalogue().size(); ++i) {
    if (matches(catalogue()[i].name) || std::ranges::any_of(catalogue()[i].details.aliases, matches))
      return i;
  }
  std::vector<std::string> spellings;
  for (const Pass& pass : catalogue()) {
    spellings.emplace_back(pass.name);
    spellings.insert(spellings.end(), pass.details.aliases.begin(), pass.details.aliases.end());
  }
  fail(ErrorCode::InvalidArgument, "unknown pass {}; did you mean {}? `graphopt passes` lists them all",
       quote(name), nearest(name, spellings));
}

std::vector<PassInfo> available_passes() {
  std::vector<PassInfo> infos;
  for (const passes::Pass& pass : passes::catalogue()) {
    infos.push_back({.name = std::string(pass.name),
                     .aliases = {pass.details.aliases.begin(), pass.details.aliases.end()},
                     .stage = std::string(to_string(pass.stage)),
                     .on_by_default = pass.details.is_on_by_default,
                     .description = std::string(pass.description),
                     .is_portable = pass.details.is_portable});
  }
  return infos;
}

PassSet::PassSet() {
  for (const passes::Pass& pass : passes::catalogue()) enabled_.push_back(pass.details.is_on_by_default);
  is_set_.resize(enabled_.size());
}

PassSet PassSet::defaults() {
  PassSet set;
  set.is_set_.flip();
  return set;
}

PassSet PassSet::none() {
  PassSet set = defaults();
  set.enabled_.assign(set.enabled_.size(), false);
  return set;
}

PassSet& PassSet::set(std::string_view name, bool is_enabled) {
  const size_t pass = passes::pass_index(name);
  enabled_.at(pass) = is_enabled;
  is_set_.at(pass) = true;
  return *this;
}

PassSet& PassSet::enable(std::string_view name) { return set(name, true); }

PassSet& PassSet::disable(std::string_view name) { return set(name, false); }

PassSet PassSet::over(const PassSet& base) const {
  PassSet merged = base;
  for (size_t i = 0; i < enabled_.size(); ++i) {
    if (!is_set_[i]) continue;
    merged.enabled_.at(i) = enabled_[i];
    merged.is_set_.at(i) = true;
  }
  return merged;
}

bool PassSet::contains(std::string_view name) const { return enabled_.at(passes::pass_index(name)); }

std::vector<std::string> PassSet::names() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < enabled_.size(); ++i) {
    if (enabled_[i]) names.emplace_back(passes::catalogue()[i].name);
  }
  return names;
}

}  // namespace graphopt
