// What prebuilt dependencies use of a libstdc++ that is newer than the system's. See libstdcxx_shim.py.

#include <cxxabi.h>

#include <exception>

// Since GCC 14, the compiler calls this when an exception is about to leave a noexcept function.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the ABI fixes the name.
extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  // Makes it the current exception, so that the terminate handler can report it.
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}
