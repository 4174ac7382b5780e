#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ablate/v1/sweep_service.pb.h"
#include "client/access/source.h"
#include "common/rpc/link.h"
#include "common/rpc/status.h"
#include "common/study/submission.h"

namespace ablate {

inline constexpr std::chrono::milliseconds kShortCall = std::chrono::seconds(10);
// For calls whose work grows with the sweep.
inline constexpr std::chrono::milliseconds kLongCall = std::chrono::minutes(2);

// Calls the coordinator without gRPC's headers, which are slow to compile. Each call is tried once,
// and throws as CheckCall does.
class Connection {
 public:
  // Throws BadInput if the file is missing or malformed. Makes no call.
  explicit Connection(std::filesystem::path connect_file) : link_(std::move(connect_file)) {}

  // Makes the call, of any service, that takes this request and gives this response.
  template <typename Response>
  Response Ask(const google::protobuf::Message& request,
               std::chrono::milliseconds timeout = kShortCall) {
    Response response;
    Exchange(request, response, timeout);
    return response;
  }

  // The calls that stream.
  void PutDataset(const std::string& digest, const std::filesystem::path& dir);
  void PutEvaluation(const std::string& digest, const std::filesystem::path& file);
  void PutInitialWeights(const std::string& digest, const std::vector<std::string_view>& pieces);
  v1::SubmitResponse Submit(const Submission& submission);
  Table Query(std::string_view sql, const std::vector<Value>& parameters);

  // Query, for as long as this lives.
  Reader reader() { return std::bind_front(&Connection::Query, this); }

 private:
  void Exchange(const google::protobuf::Message& request, google::protobuf::Message& response,
                std::chrono::milliseconds timeout);

  Link link_;
};

// Of one sweep or, if `sweep` is empty, of all.
v1::GetStatusResponse GetStatus(Connection& connection, const std::string& sweep, int max_runs = 0);

}  // namespace ablate
