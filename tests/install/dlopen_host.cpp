// A C++ program that loads a library after the system's libstdc++, as a plug-in host does.
//
//   dlopen_host LIBRARY [ARGUMENTS...]   With arguments, it also calls the library's main() on them.

#include <dlfcn.h>

#include <iostream>

namespace {

int fail(const char* message) {
  std::cerr << message << '\n';
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return fail("usage: dlopen_host LIBRARY [ARGUMENTS...]");
  if (dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD) == nullptr) return fail("libstdc++ is not loaded");

  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fail(dlerror());

  int status = 0;
  if (argc > 2) {
    auto* library_main = reinterpret_cast<int (*)(int, char**)>(dlsym(library, "main"));
    if (library_main == nullptr) return fail(dlerror());
    status = library_main(argc - 1, argv + 1);
  }
  return dlclose(library) == 0 ? status : fail(dlerror());
}
