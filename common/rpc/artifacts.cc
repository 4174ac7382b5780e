#include "common/rpc/artifacts.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <format>
#include <functional>
#include <vector>

#include "ablate/v1/artifact_service.grpc.pb.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/call.h"
#include "common/rpc/stored_dataset.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;
using Stub = v1::ArtifactService::Stub;

constexpr std::chrono::milliseconds kLockInterval{50};

// On a connection of its own, and without a deadline, since a file may be of any size.
Call<Stub> Begin(const ConnectInfo& info, const std::stop_token& stop = {}) {
  return {{info, OpenChannel(info)}, std::nullopt, stop};
}

template <typename Request, typename Response>
void Download(const ConnectInfo& info,
              std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(grpc::ClientContext*,
                                                                            const Request&),
              const Request& request, const PieceSink& sink, const std::stop_token& stop = {}) {
  auto call = Begin(info, stop);
  const auto reader = (call.stub().*method)(call.context(), request);
  for (Response response; reader->Read(&response);) sink(response.piece());
  call.Check(reader->Finish());
}

void Upload(const ConnectInfo& info, const Publisher& publisher, const std::vector<OpenFile>& files,
            const std::stop_token& stop) {
  v1::PublishRequest request;
  v1::PublishOffer& offer = *request.mutable_offer();
  offer.set_worker(publisher.worker);
  offer.set_incarnation(publisher.incarnation);
  offer.set_run(publisher.run);
  offer.set_attempt(publisher.attempt);
  for (const OpenFile& file : files) offer.add_names(file.name);

  auto call = Begin(info, stop);
  const auto stream = call.stub().Publish(call.context());
  v1::PublishResponse response;
  if (!stream->Write(request) || !stream->Read(&response)) call.Fail(stream->Finish());
  HeldFiles held;
  for (const v1::FileDigest& file : response.held()) held[file.name()] = file.digest();
  const PieceSink sink = [&](const v1::Piece& piece) {
    *request.mutable_piece() = piece;
    if (!stream->Write(request)) call.Fail(stream->Finish());
  };
  for (const OpenFile& file : files) SendFile(file, sink, held, stop);
  stream->WritesDone();
  call.Check(stream->Finish());
}

bool Sees(const v1::ShowMarkerResponse& marker) {
  const fs::path folder = marker.folder();
  if (!folder.is_absolute() || !IsDigest(marker.name())) return false;
  const fs::path scratch = folder / kScratchFolder;
  if (access(folder.c_str(), W_OK | X_OK) != 0 ||
      access((scratch / marker.name()).c_str(), R_OK) != 0) {
    return false;
  }
  const std::optional<OpenFile> file = OpenIfPresent(scratch, marker.name());
  return file && DigestOfOpenFile(*file) == marker.digest();
}

void RemoveAllBut(const fs::path& run_dir, const std::set<std::string>& kept) {
  for (const std::string& name : NamesIn(run_dir)) {
    bool needed = kept.contains(name);
    for (const std::string& file : NamesIn(run_dir, name)) {
      needed = needed || kept.contains(file);
      if (!kept.contains(file)) fs::remove_all(run_dir / file);
    }
    if (!needed) fs::remove_all(run_dir / name);
  }
}

}  // namespace

Descriptor WaitForLock(const fs::path& path, const std::stop_token& stop) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) ThrowSystemError("create", path);
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) ThrowSystemError("lock", path);
    if (!Rest(kLockInterval, stop)) throw Cancelled();
  }
  return file;
}

std::optional<fs::path> FindSharedFolder(const ConnectInfo& info, const std::stop_token& stop) {
  auto call = Begin(info, stop);
  const auto stream = call.stub().ShowMarker(call.context());
  v1::ShowMarkerResponse marker;
  if (!stream->Read(&marker)) call.Fail(stream->Finish());
  const bool shared = Sees(marker);
  stream->WritesDone();
  call.Check(stream->Finish());
  return shared ? std::optional<fs::path>(marker.folder()) : std::nullopt;
}

fs::path FetchDataset(const ConnectInfo& info, const std::string& digest, const fs::path& cache,
                      const std::stop_token& stop) {
  CheckDigest(digest);
  fs::path dir = cache / digest;
  if (IsIntactDataset(dir, stop)) return dir;
  fs::create_directories(cache);
  const Descriptor lock = WaitForLock(cache / (digest + ".lock"), stop);
  if (IsIntactDataset(dir, stop)) return dir;

  // Under the lock, whatever is there is from a fetch that was killed.
  const fs::path incoming = cache / (digest + std::string(AtomicFile::kPartialSuffix));
  fs::remove_all(incoming);
  {
    const Staging staging(incoming);
    FileReceiver receiver(staging.path(), IsDatasetFile);
    v1::FetchDatasetRequest request;
    request.set_digest(digest);
    Download(info, &Stub::FetchDataset, request, std::bind_front(&FileReceiver::Add, &receiver),
             stop);
    receiver.Finish();
    if (!IsDatasetOf(staging.path(), digest)) {
      throw Error(
          std::format("the coordinator's copy of dataset {0} is damaged; remove datasets/{0} "
                      "from its folder and submit the sweep again",
                      digest));
    }
    fs::remove_all(dir);  // What is left of one that is damaged.
    fs::rename(staging.path(), dir);
  }
  fs::remove(incoming);
  SyncDirectory(cache);
  return dir;
}

void FetchValidationShard(const ConnectInfo& info, const std::string& digest, const fs::path& dir,
                          const std::stop_token& stop) {
  FileReceiver receiver(dir, [](std::string_view name) { return name == kValidationShard; });
  v1::FetchDatasetRequest request;
  request.set_digest(digest);
  request.set_only_validation(true);
  Download(info, &Stub::FetchDataset, request, std::bind_front(&FileReceiver::Add, &receiver),
           stop);
  receiver.Finish();
}

void FetchTokenizer(const ConnectInfo& info, const std::string& digest, const fs::path& dir) {
  FileReceiver receiver(dir, [](std::string_view name) {
    return name == kTokenizerFile || name == kTokenizerConfigFile;
  });
  v1::FetchDatasetRequest request;
  request.set_digest(digest);
  request.set_only_tokenizer(true);
  Download(info, &Stub::FetchDataset, request, std::bind_front(&FileReceiver::Add, &receiver));
  receiver.Finish();
}

void FetchRun(const ConnectInfo& info, const std::string& run, const fs::path& run_dir,
              const std::stop_token& stop) {
  CheckRunId(run);
  v1::FetchRunRequest request;
  request.set_run(run);
  HeldFiles held;
  for (const OpenFile& file : OpenRun(run_dir)) {
    v1::FileDigest& wire = *request.add_held();
    wire.set_name(file.name);
    wire.set_digest(held[file.name] = DigestOfOpenFile(file, stop));
  }
  const Staging staging(run_dir);
  FileReceiver receiver(staging.path(), IsRunFile, held);
  Download(info, &Stub::FetchRun, request, std::bind_front(&FileReceiver::Add, &receiver), stop);
  const std::set<std::string>& names = receiver.Finish();
  MoveIntoRun(staging.path(), run_dir);
  RemoveAllBut(run_dir, names);
}

std::optional<int64_t> PublishCheckpoint(const ConnectInfo& info, const Publisher& publisher,
                                         const fs::path& run_dir, const std::stop_token& stop) {
  std::vector<OpenFile> files = OpenCheckpoints(run_dir);
  if (files.empty()) return std::nullopt;
  files.resize(1);
  Upload(info, publisher, files, stop);
  return ParseCheckpointName(files[0].name)->step;
}

void PublishResult(const ConnectInfo& info, const Publisher& publisher, const fs::path& run_dir,
                   const std::string& model_dir, const std::stop_token& stop) {
  std::vector<OpenFile> files;
  if (ParseModelName(model_dir)) files = OpenModel(run_dir, model_dir);
  if (files.empty() && !model_dir.empty()) {
    throw Error(std::format("the engine left no model at {}", (run_dir / model_dir).string()));
  }
  std::optional<OpenFile> record = OpenIfPresent(run_dir, kRecordFile);
  if (!record) throw Error(std::format("the engine left no {}", (run_dir / kRecordFile).string()));
  files.push_back(std::move(*record));
  Upload(info, publisher, files, stop);
}

void FetchModel(const ConnectInfo& info, const std::string& run, const std::string& model,
                const PieceSink& sink) {
  v1::FetchModelRequest request;
  request.set_run(run);
  request.set_model(model);
  Download(info, &Stub::FetchModel, request, sink);
}

void FetchBackup(const ConnectInfo& info, const PieceSink& sink) {
  Download(info, &Stub::FetchBackup, v1::FetchBackupRequest(), sink);
}

Garbage RequestGarbageCollection(const ConnectInfo& info, const GarbageRequest& request) {
  v1::CollectGarbageRequest wire;
  wire.set_dry_run(request.dry_run);
  wire.set_results(request.results);
  v1::CollectGarbageResponse response;
  auto call = Begin(info);
  call.Check(call.stub().CollectGarbage(call.context(), wire, &response));
  Garbage garbage{.spared_runs = response.spared_runs(), .spared_bytes = response.spared_bytes()};
  for (const v1::GarbageItem& item : response.items()) {
    garbage.items.push_back({item.path(), item.kind(), item.bytes()});
  }
  return garbage;
}

}  // namespace ablate
