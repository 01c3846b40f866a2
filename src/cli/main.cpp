#include <cstdio>
#include <exception>
#include <new>

#include "command_line.h"
#include "option_values.h"
#include "text.h"

int main(int argc, char** argv) {
  using graphopt::cli::ExitStatus;
  using graphopt::cli::print_error;

  ExitStatus status = ExitStatus::Failed;
  try {
    status = graphopt::cli::execute(argc, argv);
  } catch (const graphopt::cli::UsageError& error) {
    print_error(error.what());
    std::fputs("Run with --help for the options.\n", stderr);
    status = ExitStatus::WrongUsage;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }

  // Results that were lost to a full disk must not pass for success.
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    print_error("cannot write to standard output");
    status = ExitStatus::Failed;
  }
  return static_cast<int>(status);
}
