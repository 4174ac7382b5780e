#include "bench/coordinator/server_process.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <format>
#include <sstream>
#include <thread>

#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate::bench {
namespace {

namespace fs = std::filesystem;

// Through a shell, which tells the process id that the server then has.
ChildProcess Start(const fs::path& dir) {
  fs::create_directories(dir);
  const fs::path path = dir / "server.log";
  const Descriptor log(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!log) ThrowSystemError("write", path);
  return ChildProcess({.program = "/bin/sh",
                       .arguments = {"-c", R"(echo $$; exec "$0" server --dir "$1")",
                                     SiblingProgram("ablate"), dir},
                       .out = log.get(),
                       .err = log.get()});
}

}  // namespace

ServerProcess::ServerProcess(const fs::path& dir) : process_(Start(dir)) {
  std::string log;
  while ((log = ReadFile(dir / "server.log")).find("is listening") == std::string::npos) {
    if (const auto status = process_.Poll()) {
      throw Error(std::format("ablate server {}:\n{}", status->Describe(), log));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  info_ = ReadConnectFile(dir / "connect.json");
  proc_ = fs::path("/proc") / log.substr(0, log.find('\n'));
}

double ServerProcess::CpuSeconds() const {
  const std::string stat = ReadFile(proc_ / "stat");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 14; ++field) fields >> skipped;
  double user = 0;
  double system = 0;
  fields >> user >> system;
  return (user + system) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

int64_t ServerProcess::PeakResidentBytes() const {
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = ReadFile(proc_ / "status");
  return std::stoll(status.substr(status.find(kField) + kField.size())) * 1024;
}

}  // namespace ablate::bench
