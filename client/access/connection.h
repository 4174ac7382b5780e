#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/render/service_status.h"
#include "common/base/table.h"
#include "common/study/submission.h"

namespace ablate {

struct SubmitCounts {
  int64_t reused = 0;
  int64_t added = 0;
  int64_t dropped = 0;
  int64_t in_reserve = 0;  // With adaptive seeds. The other counts leave them out.
};

struct StatusRequest {
  std::string sweep;  // Empty for every sweep.
  int max_runs = 0;
  // If set, the reply waits until the state differs from that of this revision, or for `wait`.
  uint64_t after_revision = 0;
  std::chrono::milliseconds wait{0};
};

// The calls of the coordinator's SweepService, in plain types. Each is tried once and throws as
// CheckCall does. After Unreachable, the next call reads the connect file anew.
class Connection {
 public:
  // Throws BadInput if the file is missing or malformed. Makes no call.
  explicit Connection(std::filesystem::path connect_file);
  ~Connection();

  bool HasDataset(const std::string& digest);
  void PutDataset(const std::string& digest, const std::filesystem::path& dir);
  // HasDataset also says whether the coordinator has this.
  void PutEvaluation(const std::string& digest, const std::filesystem::path& file);
  SubmitCounts Submit(const Submission& submission);
  ServiceStatus GetStatus(const StatusRequest& request);
  // These take a sweep's name or a run's id, and return how many runs they changed.
  int64_t Pause(const std::string& target);
  int64_t Resume(const std::string& target);
  int64_t Retry(const std::string& target);
  int64_t Cancel(const std::string& target);
  // Returns how many runs the sweep had.
  int64_t Remove(const std::string& sweep);
  WorkerList ListWorkers();
  // Returns if the coordinator answers and knows the token, whatever its role.
  void Reach();
  // Returns the names of the workers that `target` stands for.
  std::vector<std::string> Drain(const std::string& target, bool undo);
  Table Query(std::string_view sql, const std::vector<Value>& parameters);

 private:
  class Link;

  std::unique_ptr<Link> link_;
};

}  // namespace ablate
