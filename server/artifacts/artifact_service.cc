#include "server/artifacts/artifact_service.h"

#include <format>

#include "ablate/v1/artifact_service.grpc.pb.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/stored_dataset.h"
#include "server/artifacts/backup.h"
#include "server/artifacts/garbage_collector.h"
#include "server/artifacts/publication.h"
#include "server/coordinator/errors.h"
#include "server/service/token.h"

namespace ablate::server {
namespace {

using Context = grpc::ServerContext;

template <typename Response>
PieceSink SinkOf(grpc::ServerWriter<Response>* writer) {
  return [writer](const v1::Piece& piece) {
    Response response;
    *response.mutable_piece() = piece;
    if (!writer->Write(response)) throw Cancelled();
  };
}

// Synchronous, because a transfer mostly waits for a disk, and there are few at a time.
class ArtifactService final : public v1::ArtifactService::Service {
 public:
  explicit ArtifactService(const Backend& backend) : backend_(backend) {
    // Only what it could have written, in case the folder had a "scratch" of the user's own.
    for (const std::string& name : NamesIn(scratch())) {
      const std::filesystem::path path = scratch() / name;
      if (IsStagingName(name) || Marker::IsOne(path)) std::filesystem::remove_all(path);
    }
  }

  grpc::Status ShowMarker(
      Context* context,
      grpc::ServerReaderWriter<v1::ShowMarkerResponse, v1::ShowMarkerRequest>* stream) override {
    return Serve(backend_.tokens, *context, Role::kWorker, [&] {
      const Marker marker(backend_.folder);
      v1::ShowMarkerResponse response;
      response.set_folder(backend_.folder.path().native());
      response.set_name(marker.name());
      response.set_digest(marker.digest());
      v1::ShowMarkerRequest nothing;
      if (stream->Write(response)) stream->Read(&nothing);
    });
  }

  grpc::Status FetchDataset(Context* context, const v1::FetchDatasetRequest* request,
                            grpc::ServerWriter<v1::FetchDatasetResponse>* writer) override {
    // A reader can fetch models, and each of those holds its tokenizer.
    const Role role = request->only_tokenizer() ? Role::kReader : Role::kWorker;
    return Serve(backend_.tokens, *context, role, [&] {
      const std::filesystem::path dir = backend_.datasets.PathOf(request->digest());
      RefuseDamagedDataset(dir);
      for (const std::string_view name : FilesOfDataset(dir)) {
        if (request->only_validation() && name != kValidationShard) continue;
        if (request->only_tokenizer() && name != kTokenizerFile && name != kTokenizerConfigFile) {
          continue;
        }
        const std::optional<OpenFile> file = OpenIfPresent(dir, name);
        if (!file) {
          throw NotFound(std::format("the coordinator has no {}; submit the sweep again",
                                     (std::filesystem::exists(dir) ? dir / name : dir).string()));
        }
        SendFile(*file, SinkOf(writer));
      }
    });
  }

  grpc::Status FetchRun(Context* context, const v1::FetchRunRequest* request,
                        grpc::ServerWriter<v1::FetchRunResponse>* writer) override {
    return Serve(backend_.tokens, *context, Role::kWorker, [&] {
      CheckRunId(request->run());
      HeldFiles held;
      for (const v1::FileDigest& file : request->held()) held[file.name()] = file.digest();
      for (const OpenFile& file : OpenRun(backend_.folder.run(request->run()))) {
        SendFile(file, SinkOf(writer), held);
      }
    });
  }

  grpc::Status Publish(
      Context* context,
      grpc::ServerReaderWriter<v1::PublishResponse, v1::PublishRequest>* stream) override {
    return Serve(backend_.tokens, *context, Role::kWorker, [&] {
      v1::PublishRequest request;
      if (!stream->Read(&request) || !request.has_offer()) throw BadInput("send an offer first");
      const v1::PublishOffer& offer = request.offer();
      Publication publication(backend_.folder, backend_.coordinator,
                              {offer.worker(), offer.incarnation(), offer.run(), offer.attempt()},
                              {offer.names().begin(), offer.names().end()});
      v1::PublishResponse response;
      for (const auto& [name, digest] : publication.held()) {
        v1::FileDigest& file = *response.add_held();
        file.set_name(name);
        file.set_digest(digest);
      }
      stream->Write(response);
      while (stream->Read(&request)) publication.Add(request.piece());
      publication.Commit();
    });
  }

  grpc::Status FetchModel(Context* context, const v1::FetchModelRequest* request,
                          grpc::ServerWriter<v1::FetchModelResponse>* writer) override {
    return Serve(backend_.tokens, *context, Role::kReader, [&] {
      CheckRunId(request->run());
      if (!ParseModelName(request->model())) throw BadInput("a model is named like model-1");
      SendModel(backend_.folder.run(request->run()) / request->model(), SinkOf(writer));
    });
  }

  grpc::Status FetchBackup(Context* context, const v1::FetchBackupRequest* /*request*/,
                           grpc::ServerWriter<v1::FetchBackupResponse>* writer) override {
    return Serve(backend_.tokens, *context, Role::kUser,
                 [&] { SendBackup(backend_.folder.path(), scratch(), SinkOf(writer)); });
  }

  grpc::Status CollectGarbage(Context* context, const v1::CollectGarbageRequest* request,
                              v1::CollectGarbageResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser, [&] {
      const Garbage garbage =
          server::CollectGarbage(backend_.folder, backend_.coordinator, backend_.datasets,
                                 {.dry_run = request->dry_run(), .results = request->results()});
      for (const GarbageItem& item : garbage.items) {
        v1::GarbageItem& wire = *response->add_items();
        wire.set_path(item.path);
        wire.set_kind(item.kind);
        wire.set_bytes(item.bytes);
      }
      response->set_spared_runs(garbage.spared_runs);
      response->set_spared_bytes(garbage.spared_bytes);
    });
  }

 private:
  std::filesystem::path scratch() const { return backend_.folder.path() / kScratchFolder; }

  const Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeArtifactService(const Backend& backend) {
  return std::make_unique<ArtifactService>(backend);
}

}  // namespace ablate::server
