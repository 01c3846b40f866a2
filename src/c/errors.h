#pragma once

#include <graphopt/c_api.h>
#include <graphopt/error.h>

#include <string>

namespace graphopt::c {

/// Inside a catch block.
graphopt_error* current_error() noexcept;

/// Nothing may be thrown into C.
template <class Body>
graphopt_error* attempt(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(ErrorCode::InvalidArgument, std::string(name) + " may not be NULL");
  return pointer;
}

/// For a function that hands out a new object.
template <class T, class Make>
graphopt_error* hand_out(T** place, const char* name, const Make& make) noexcept {
  return attempt([&] {
    *required(place, name) = nullptr;
    *place = make();
  });
}

}  // namespace graphopt::c
