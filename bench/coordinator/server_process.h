#pragma once

#include <cstdint>
#include <filesystem>

#include "common/base/process.h"
#include "common/rpc/connect_file.h"

namespace ablate::bench {

// `ablate server` on loopback, with its log in DIR/server.log. Destruction sends it SIGKILL.
class ServerProcess {
 public:
  // Returns once it accepts calls.
  explicit ServerProcess(const std::filesystem::path& dir);

  const ConnectInfo& info() const { return info_; }
  double CpuSeconds() const;
  int64_t PeakResidentBytes() const;

 private:
  ChildProcess process_;
  ConnectInfo info_;
  std::filesystem::path proc_;
};

}  // namespace ablate::bench
