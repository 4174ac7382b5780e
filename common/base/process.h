#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/files.h"

namespace ablate {

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

// Neither end is passed on to programs, unless a Command names it.
Pipe OpenPipe();

inline constexpr int kExtraDescriptor = 3;

struct Command {
  std::filesystem::path program;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  // Set over this process's own.
  int out = -1;  // Descriptors for standard output and error; -1 is /dev/null.
  int err = -1;
  int extra = -1;               // If set, the program has it as descriptor kExtraDescriptor.
  std::set<std::string> unset;  // Variables of this process that it does not get.
};

struct ExitStatus {
  int code = 0;
  int signal = 0;  // That which ended it, or 0.

  // Such as "exited with code 3" or "was killed by SIGSEGV".
  std::string Describe() const;
};

// A program in a process group of its own, so that a terminal's Ctrl-C does not reach it. It starts
// with default signal handling, an empty standard input and no other inherited descriptor.
//
// The kernel kills it when the *thread* that started it ends, so start it from the main thread.
class ChildProcess {
 public:
  // Throws Error if the program cannot be run.
  explicit ChildProcess(const Command& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills it and waits.
  ~ChildProcess();

  // Sends SIGTERM, and wakes it if it is suspended.
  void Terminate() const;
  // Sends SIGKILL to its whole group.
  void Kill() const;

  // How it ended, if it has. What is left of its group is then killed.
  std::optional<ExitStatus> Poll();
  ExitStatus Wait();

 private:
  void Reap(int flags);

  pid_t pid_ = -1;
  std::optional<ExitStatus> status_;
};

struct ProgramOutput {
  ExitStatus status;
  std::string out;
  std::string err;  // Empty if the command names a descriptor for it.
};

// Runs a program to its end. If it outlasts `patience` or a stop is requested, it is killed, and
// there is no result. Throws Error if it cannot be run.
std::optional<ProgramOutput> RunToEnd(Command command,
                                      std::optional<std::chrono::seconds> patience = {},
                                      const std::stop_token& stop = {});

}  // namespace ablate
