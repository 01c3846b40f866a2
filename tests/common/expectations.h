#pragma once

#include <gmock/gmock.h>
#include <graphopt/error.h>
#include <graphopt/tensor.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "common/temporary_folder.h"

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

class TestWithFolder : public testing::Test {
 protected:
  const std::string& folder() const { return folder_.path(); }
  std::string path(const std::string& name) const { return folder() + "/" + name; }

 private:
  TemporaryFolder folder_;
};

}  // namespace graphopt
