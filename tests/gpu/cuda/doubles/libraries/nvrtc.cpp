// Compiles CUDA C++ with the host's compiler, into a shared library that the driver's double loads.

#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "machine.h"

using namespace graphopt::test::doubles;

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming): nvrtc.h
                        // declares it.
  std::string source;
  std::string log;
  std::string binary;
  bool has_cubin = false;
};

namespace {

namespace fs = std::filesystem;

constexpr std::array kArchitectures{75, 80, 86, 87, 90};

void replace(std::string& text, std::string_view old, std::string_view replacement) {
  if (const size_t at = text.find(old); at != std::string::npos) text.replace(at, old.size(), replacement);
}

/// The symbols that Launcher describes, for the kernel whose text begins after "__launch_bounds__(".
std::string launcher_of(const std::string& kernel) {
  const size_t name_start = kernel.find_first_not_of(" \n", kernel.find(')') + 1);
  const size_t name_end = kernel.find('(', name_start);
  const std::string name = kernel.substr(name_start, name_end - name_start);
  const auto arity = 1 + std::count(&kernel[name_end], &kernel[kernel.find(')', name_end)], ',');
  const auto pointers = std::count(&kernel[name_end], &kernel[kernel.find(')', name_end)], '*');

  std::ostringstream text;
  text << "extern \"C\" { int " << name << "_arity = " << arity << ", " << name << "_pointers = " << pointers
       << "; }\n"
       << "extern \"C\" bool " << name << "_launch(void* const* pointers, unsigned blocks, unsigned size) {\n"
       << "  return run_grid([] { " << name << "(Argument{0}";
  for (int i = 1; i < arity; ++i) text << ", Argument{" << i << "}";
  text << "); }, " << (kernel.find("BARRIER") != std::string::npos) << ", " << std::stoi(kernel)
       << ", pointers, blocks, size);\n}\n";
  return text.str();
}

std::string host_source(std::string source) {
  replace(source, R"(asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits)))", "value = half_to_float(bits)");
  replace(source, R"(asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)))",
          "bits = float_to_half(value)");
  constexpr std::string_view kMark = "__launch_bounds__(";
  std::string launchers;
  for (size_t start = source.find(kMark); start != std::string::npos;) {
    const size_t kernel = start + kMark.size();
    start = source.find(kMark, kernel);
    launchers += launcher_of(source.substr(kernel, start - kernel));
  }
  return source + launchers;
}

/// Compiles each source once.
class HostCompiler {
 public:
  HostCompiler() { fs::create_directories(folder_); }
  HostCompiler(const HostCompiler&) = delete;
  HostCompiler& operator=(const HostCompiler&) = delete;
  ~HostCompiler() { fs::remove_all(folder_); }

  bool compile(_nvrtcProgram& program) {
    const auto [known, is_new] = numbers_.try_emplace(program.source, numbers_.size());
    const std::string stem = folder_ / std::to_string(known->second);
    if (is_new) {
      std::ofstream(stem + ".cpp") << host_source(program.source);
      // A vector that is not aligned stops a GPU, so it traps here.
      const std::string command = "'" HOST_COMPILER
                                  "' -std=c++20 -w -shared -fPIC -fsanitize=alignment "
                                  "-fsanitize-undefined-trap-on-error -include '" CUDA_ON_HOST "' '" +
                                  stem + ".cpp' -o '" + stem + ".so' 2> '" + stem + ".log'";
      if (std::system(command.c_str()) != 0) fs::remove(stem + ".so");  // NOLINT(bugprone-command-processor)
    }
    std::getline(std::ifstream(stem + ".log"), program.log, '\0');
    program.binary = std::string(kBinaryMark) + stem + ".so";
    return fs::exists(stem + ".so");
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / ("graphopt-nvrtc-" + std::to_string(::getpid()));
  std::map<std::string, size_t> numbers_;
};

nvrtcResult nvrtc_status_of(const Call& call) {
  return call.fails() ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

nvrtcResult give_size(const Call& call, const std::string& text, size_t* size) {
  if (!call.fails()) *size = text.size() + 1;
  return nvrtc_status_of(call);
}

nvrtcResult give_text(const Call& call, const std::string& text, char* to) {
  if (!call.fails()) std::copy_n(text.c_str(), text.size() + 1, to);
  return nvrtc_status_of(call);
}

}  // namespace

const char* nvrtcGetErrorString(nvrtcResult /*status*/) { return "NVRTC_ERROR_INTERNAL_ERROR"; }

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return nvrtc_status_of(Call(__func__));
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = kArchitectures.size();
  return nvrtc_status_of(Call(__func__));
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(kArchitectures, architectures);
  return nvrtc_status_of(Call(__func__));
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*header_count*/, const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  const Call call(__func__);
  if (!call.fails()) *program = call.hand_out(new _nvrtcProgram{source}, "program");
  return nvrtc_status_of(call);
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  const Call call(__func__);
  call.take_back(*program, "program");
  return nvrtc_status_of(call);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  static HostCompiler compiler;
  const Call call(__func__);
  std::string target;
  for (const std::string_view option : std::span(options, count)) {
    if (option.starts_with("--gpu-architecture=")) target = option.substr(option.find('=') + 1);
  }
  machine().nvrtc_targets.insert(target);
  program->has_cubin = target.starts_with("sm_");
  const int wanted = std::stoi(target.substr(target.find('_') + 1));
  if (std::ranges::count(kArchitectures, wanted) == 0) return NVRTC_ERROR_INVALID_OPTION;
  const auto can_run_it = [&](int gpu) { return program->has_cubin ? gpu == wanted : gpu >= wanted; };
  call.require(std::ranges::any_of(machine().architectures, can_run_it),
               "the code must be for a GPU that is there");
  if (call.fails()) return nvrtc_status_of(call);
  return compiler.compile(*program) ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return give_size(Call(__func__), program->log, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return give_text(Call(__func__), program->log, log);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  const Call call(__func__);
  call.require(program->has_cubin, "a virtual architecture has no machine code");
  return give_size(call, program->binary, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  return give_text(Call(__func__), program->binary, cubin);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return give_size(Call(__func__), program->binary, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) {
  return give_text(Call(__func__), program->binary, ptx);
}
