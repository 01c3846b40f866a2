#include "runtime/state/handle.h"

namespace graphopt {

using runtime::StateValues;

State::State(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
State::State(State&& other) noexcept = default;
State& State::operator=(State&& other) noexcept = default;
State::~State() = default;

State::Impl& State::impl() const {
  if (!impl_) fail(ErrorCode::InvalidArgument, "the state has been moved from");
  return *impl_;
}

int64_t State::length() const {
  return impl().use([](const StateValues& values) { return values.length(); });
}

void State::reset() {
  impl().use([](StateValues& values) { values.reset(); });
}

void State::truncate(int64_t length) {
  impl().use([&](StateValues& values) { values.truncate(length); });
}

State State::fork() const {
  return impl().use([&](const StateValues& values) {
    return State(std::make_unique<Impl>(impl_->session, values.fork()));
  });
}

Tensor State::get(const std::string& input) const {
  return impl().use([&](const StateValues& values) { return values.get(input); });
}

void State::set(const std::string& input, const Tensor& tensor) {
  impl().use([&](StateValues& values) { values.set(input, tensor); });
}

}  // namespace graphopt
