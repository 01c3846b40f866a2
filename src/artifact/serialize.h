#pragma once

#include <graphopt/tensor.h>

#include <cstring>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/fail.h"
#include "base/hash.h"

// Plain values as bytes. A compiled file's index is stored this way, so the encoding of integers, strings,
// lists, pairs and maps must never change. The other types are read only by the build that wrote them.

namespace graphopt::artifact {

/// The members of a struct, as a tuple of pointers. Stating them makes the struct storable.
template <class T>
inline constexpr auto kMembers = T::members();

template <>
inline constexpr auto kMembers<Digest> = std::tuple(&Digest::low, &Digest::high);

template <class First, class Second>
inline constexpr auto kMembers<std::pair<First, Second>> =
    std::tuple(&std::pair<First, Second>::first, &std::pair<First, Second>::second);

inline std::string_view bytes_of(const Tensor& tensor) {
  if (tensor.type() == ElementType::String) fail(ErrorCode::Unsupported, "strings cannot be stored");
  return {static_cast<const char*>(tensor.raw_data()), tensor.byte_size()};
}

/// Rejects a file whose digests are right, but whose parts do not fit together.
inline void require_intact(bool holds) {
  if (!holds) fail(ErrorCode::FileError, "the file is damaged");
}

template <class List>
const auto& stored_item(const List& list, size_t number) {
  require_intact(number < list.size());
  return list[number];
}

class Encoder {
 public:
  std::string take() && { return std::move(bytes_); }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      put(value.size());
      bytes_ += value;
    } else if constexpr (std::ranges::range<T>) {
      put(value.size());
      for (const auto& element : value) put(element);
    } else {
      std::apply([&](auto... members) { (this->put(value.*members), ...); }, kMembers<T>);
    }
  }

  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <class... T>
  void put(const std::variant<T...>& value) {
    put(value.index());
    std::visit([&](const auto& held) { this->put(held); }, value);
  }

  void put(const Tensor& tensor) {
    put(tensor.type());
    put(tensor.shape());
    bytes_ += bytes_of(tensor);
  }

 private:
  std::string bytes_;
};

/// Reads what an Encoder wrote. A string_view points into the bytes.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(size_t count) {
    require_intact(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = next<uint8_t>() != 0;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      take(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      value = take(next<size_t>());
    } else {
      std::apply([&](auto... members) { (this->get(value.*members), ...); }, kMembers<T>);
    }
  }

  template <class T>
  void get(std::vector<T>& values) {
    for (auto count = next<size_t>(); count > 0; --count) get(values.emplace_back());
  }

  template <class Key, class T>
  void get(std::map<Key, T>& values) {
    for (auto count = next<size_t>(); count > 0; --count) values.insert(next<std::pair<Key, T>>());
  }

  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) value = next<T>();
  }

  template <class... T>
  void get(std::variant<T...>& value) {
    auto remaining = next<size_t>();
    ((remaining-- == 0 ? get(value.template emplace<T>()) : void()), ...);
  }

  void get(Tensor& tensor) {
    const auto type = next<ElementType>();
    require_intact(type != ElementType::String);
    tensor = Tensor::uninitialized(type, next<Shape>());
    take(tensor.byte_size()).copy(static_cast<char*>(tensor.mutable_raw_data()), tensor.byte_size());
  }

  std::string_view rest_;
};

template <class... T>
std::string encode(const T&... values) {
  Encoder encoder;
  (encoder.put(values), ...);
  return std::move(encoder).take();
}

template <class T>
T decode(std::string_view bytes) {
  return Decoder(bytes).next<T>();
}

}  // namespace graphopt::artifact
