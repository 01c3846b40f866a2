#pragma once

#include <gmock/gmock.h>
#include <graphopt/error.h>
#include <graphopt/tensor.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace graphopt {

/// Matches a callable that throws an Error with this code, and with `cause` in its message.
inline auto fails_with(ErrorCode code, const std::string& cause) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::code, code),
                                               testing::Property(&Error::what, testing::HasSubstr(cause))));
}

template <class T>
std::vector<T> elements_of(const Tensor& tensor) {
  return {tensor.data<T>(), tensor.data<T>() + tensor.size()};
}

/// A fixture with an empty folder, which is removed after the test.
class TestWithFolder : public testing::Test {
 protected:
  TestWithFolder() {
    if (::mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot create " + folder_);
  }
  ~TestWithFolder() override { std::filesystem::remove_all(folder_); }

  const std::string& folder() const { return folder_; }
  std::string path(const std::string& name) const { return folder_ + "/" + name; }

 private:
  std::string folder_ = testing::TempDir() + "graphopt-XXXXXX";
};

}  // namespace graphopt
