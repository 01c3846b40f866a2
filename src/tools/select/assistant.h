#pragma once

#include <graphopt/selection.h>

#include <set>
#include <string>

#include "tools/select/journal.h"
#include "tools/select/laboratory.h"

namespace graphopt::tools {

/// Thrown in the place of work for which the budget has no time.
struct OutOfTime {};

/// Stands between the search and the laboratory. It answers from the journal where it can, watches the time
/// and tells the user how far things are.
class Assistant {
 public:
  Assistant(Laboratory& laboratory, Journal& journal, const SelectOptions& options)
      : laboratory_(laboratory), journal_(journal), options_(options) {}

  Examination examine(const Setting& setting);

  /// Samples of one setting are independent if they differ in race or round.
  Measurement measure(const std::string& race, size_t round, const Setting& setting, bool runs);

  bool tune(const Setting& setting);

  /// What follows may use the budget up to this share of it.
  void allow(double share) { share_ = share; }

  /// `samples_left` is a guess for the whole rest of the selection.
  void begin(std::string activity, size_t samples_left);

  void count_into(Selection& selection) const;

 private:
  /// Before any work.
  void pause();

  Laboratory& laboratory_;
  Journal& journal_;
  const SelectOptions& options_;

  double share_ = 1;
  bool has_worked_ = false;
  std::string activity_;
  size_t samples_left_ = 0;
  size_t measured_ = 0;
  std::set<std::string> used_;  // The keys of samples.
  std::set<std::string> plans_;
};

/// Short, and equal only for equal settings.
std::string key_of(const Setting& setting);

}  // namespace graphopt::tools
