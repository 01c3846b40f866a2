#include "runtime/overrides.h"

#include "base/fail.h"
#include "platform/weight_memory.h"
#include "runtime/load.h"

namespace graphopt::runtime {

Overrides::Overrides(const Program& usual, artifact::ModelCopy model,
                     const std::map<std::string, Tensor>& initializers)
    : usual_(usual), model_(std::move(model)), options_(usual.options()) {
  for (const auto& [name, tensor] : initializers) options_.initializers[name] = tensor.clone();
  for (const TensorInfo& input : usual.model().overridable_inputs())
    numbers_.emplace(input.name, numbers_.size());
}

std::string Overrides::names_of(const Fed& fed) const {
  return join(fed, ", ",
              [&](size_t input) { return quote(usual_.model().overridable_inputs()[input].name); });
}

std::shared_ptr<Overrides::Variant> Overrides::variant_for(const Fed& fed, Missing missing) const {
  std::shared_ptr<Variant> evicted;  // It is freed after the lock.
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(variants_, fed, &Variant::fed);
  if (found != variants_.end()) {
    variants_.splice(variants_.begin(), variants_, found);
    return variants_.front();
  }
  if (options_.strict && missing == Missing::RefuseIfStrict) {
    fail(ErrorCode::InvalidInput, "the session is strict, and was not prepared for a run that feeds {}",
         names_of(fed));
  }
  if (variants_.size() == options_.max_cached_plans) {
    if (options_.strict) {
      fail(ErrorCode::InvalidArgument,
           "a strict session takes max_cached_plans = {} sets of overridable inputs",
           options_.max_cached_plans);
    }
    evicted = std::move(variants_.back());
    variants_.pop_back();
  }
  return variants_.emplace_front(std::make_shared<Variant>(fed));
}

std::shared_ptr<const Program> Overrides::program_that_feeds(const Fed& fed, Missing missing) const {
  const std::shared_ptr<Variant> variant = variant_for(fed, missing);
  const std::scoped_lock loading(variant->loading);
  try {
    if (!variant->program) variant->program = load(fed);
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    variants_.remove(variant);
    rethrow_blaming_input(text("with {} fed", names_of(fed)));
  }
  return variant->program;
}

// It skips the compiled-model cache, as the run would have to wait for the disk.
std::unique_ptr<Program> Overrides::load(const Fed& fed) const {
  const ScopedWeightPages pages;
  Setup setup(options_);
  compiler::PreparedModel model = import_and_prepare(
      artifact::ModelFile::in_memory(model_.onnx(), model_.data()), setup, nullptr,
      [&](const std::string& name) { return std::ranges::binary_search(fed, numbers_.at(name)); });
  model_.evict();
  model.summary.warnings.clear();  // The usual program has given them.
  return std::make_unique<Program>(std::move(model), std::move(setup));
}

}  // namespace graphopt::runtime
