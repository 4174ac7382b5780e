#include "client/access/connection.h"

#include <grpcpp/generic/generic_stub.h>

#include <format>
#include <map>
#include <vector>

#include "ablate/v1/sweep_service.grpc.pb.h"
#include "client/access/submission_wire.h"
#include "common/base/files.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/call.h"
#include "common/rpc/values.h"

namespace ablate {
namespace {

using google::protobuf::Message;
using std::chrono::milliseconds;
using SweepCall = Call<v1::SweepService::Stub>;
// By its name, the pieces that each file consists of.
using DatasetFiles = std::map<std::string_view, std::vector<std::string_view>>;

// An upload gets this much longer for each part: a link of 1 MB/s is enough.
constexpr milliseconds kTimeForPart = std::chrono::seconds(1);

// `buf lint` sees to it that no two calls share a message.
std::string MethodOf(const Message& request, const Message& response) {
  const auto& file = *request.GetDescriptor()->file();
  for (int i = 0; i < file.service(0)->method_count(); ++i) {
    const auto& method = *file.service(0)->method(i);
    if (method.input_type() == request.GetDescriptor() &&
        method.output_type() == response.GetDescriptor()) {
      return std::format("/{}/{}", method.service()->full_name(), method.name());
    }
  }
  throw Error(
      std::format("no call takes {} and gives {}", request.GetTypeName(), response.GetTypeName()));
}

void WritePieces(const std::string& digest, const DatasetFiles& files,
                 grpc::ClientWriter<v1::PutDatasetRequest>& writer) {
  v1::PutDatasetRequest piece;
  piece.set_digest(digest);
  for (const auto& [name, file] : files) {
    piece.set_file(name);
    for (const std::string_view bytes : file) {
      for (size_t offset = 0; offset < bytes.size(); offset += kPartBytes) {
        piece.set_data(bytes.substr(offset, kPartBytes));
        if (!writer.Write(piece)) return;
      }
    }
  }
  writer.WritesDone();
}

void PutFiles(Link& link, const std::string& digest, const DatasetFiles& files) {
  size_t size = 0;
  for (const auto& [name, file] : files) {
    for (const std::string_view bytes : file) size += bytes.size();
  }
  const milliseconds timeout = kLongCall + kTimeForPart * (size / kPartBytes);
  link.Use([&](const Route& route) {
    SweepCall call(route, timeout);
    v1::PutDatasetResponse response;
    const auto writer = call.stub().PutDataset(call.context(), &response);
    WritePieces(digest, files, *writer);
    call.Check(writer->Finish());
  });
}

}  // namespace

void Connection::Exchange(const Message& request, Message& response, milliseconds timeout) {
  link_.Use([&](const Route& route) {
    grpc::CompletionQueue queue;
    Call<grpc::TemplatedGenericStub<Message, Message>> call(route, timeout);
    const std::string method = MethodOf(request, response);
    const auto reader = call.stub().PrepareUnaryCall(call.context(), method, request, &queue);
    grpc::Status status;
    reader->StartCall();
    reader->Finish(&response, &status, &status);
    void* tag = nullptr;
    bool finished = false;
    queue.Next(&tag, &finished);
    call.Check(status);
  });
}

void Connection::PutDataset(const std::string& digest, const std::filesystem::path& dir) {
  std::vector<MappedFile> mapped;
  DatasetFiles files;
  for (const std::string_view name : kDatasetFiles)
    files[name] = {mapped.emplace_back(dir / name).bytes()};
  PutFiles(link_, digest, files);
}

void Connection::PutEvaluation(const std::string& digest, const std::filesystem::path& file) {
  const MappedFile mapped(file);
  PutFiles(link_, digest, {{kEvaluationFile, {mapped.bytes()}}});
}

void Connection::PutInitialWeights(const std::string& digest,
                                   const std::vector<std::string_view>& pieces) {
  PutFiles(link_, digest, {{kInitialWeightsFile, pieces}});
}

v1::SubmitResponse Connection::Submit(const Submission& submission) {
  return link_.Use([&](const Route& route) {
    SweepCall call(route, kLongCall);
    v1::SubmitResponse response;
    const auto writer = call.stub().Submit(call.context(), &response);
    const auto write = [&](const v1::SubmitRequest& part) { return writer->Write(part); };
    // If the stream is broken, Finish gives the cause.
    if (ForEachPart(submission, write)) writer->WritesDone();
    call.Check(writer->Finish());
    return response;
  });
}

Table Connection::Query(std::string_view sql, const std::vector<Value>& parameters) {
  v1::QueryRequest request;
  request.set_sql(sql);
  for (const Value& parameter : parameters) ToWire(parameter, *request.add_parameters());
  return link_.Use([&](const Route& route) {
    SweepCall call(route, kLongCall);
    const auto reader = call.stub().Query(call.context(), request);
    Table table;
    for (v1::QueryResponse response; reader->Read(&response);) {
      table.columns.insert(table.columns.end(), response.columns().begin(),
                           response.columns().end());
      for (const v1::Row& row : response.rows()) {
        auto& values = table.rows.emplace_back();
        for (const v1::Value& value : row.values()) values.push_back(FromWire(value));
      }
    }
    call.Check(reader->Finish());
    return table;
  });
}

v1::GetStatusResponse GetStatus(Connection& connection, const std::string& sweep, int max_runs) {
  v1::GetStatusRequest request;
  request.set_sweep(sweep);
  request.set_max_runs(max_runs);
  return connection.Ask<v1::GetStatusResponse>(request);
}

}  // namespace ablate
