#include "client/commands/export.h"

#include <algorithm>
#include <format>
#include <functional>

#include "client/access/names.h"
#include "client/data/tokenizer/tokenizer_config.h"
#include "client/render/note.h"
#include "client/render/values.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/output_file.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/artifacts.h"
#include "server/artifacts/backup.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Makes `destination` hold the files of a model that `send` hands to its sink.
void Receive(const fs::path& destination, const std::function<void(const PieceSink&)>& send) {
  NewFolder folder(destination);
  FileReceiver receiver(folder.path(), IsModelFile);
  send(std::bind_front(&FileReceiver::Add, &receiver));
  receiver.Finish();
  AdaptToTransformers(folder.path());
  folder.Commit();
}

// Its path on the coordinator's machine.
fs::path ModelOf(const Reader& read, const std::string& run) {
  const Table found = read("SELECT state, model_dir FROM runs WHERE run = ?1 LIMIT 1", {run});
  if (found.rows.empty()) {
    throw BadInput(
        std::format("run {} is in no sweep now; submit a sweep that has it, then export it", run));
  }
  const std::string state = TextOf(found.rows[0][0]);
  fs::path model_dir = TextOf(found.rows[0][1]);
  if (model_dir.empty()) {
    throw BadInput(
        std::format("run {} has no model, because it {} {}; only a run that has "
                    "succeeded has one",
                    run, state == "diverged" || state == "failed" ? "has" : "is", state));
  }
  return model_dir;
}

constexpr CommandHelp kExportHelp = {
    "export", "Copy a run's model to a folder",
    R"(The folder must be new or empty, and appears whole or not at all. Only a run
that has succeeded has a model. Hugging Face transformers loads a baseline's.)",
    "  ablate export 3f9a models/baseline"};

void ExportCommand(Arguments& arguments) {
  std::string prefix;
  fs::path destination;
  Source source;
  arguments.Add(RunName(), prefix);
  arguments.Add(Positional("FOLDER", "The model folder to make"), destination);
  AddSource(arguments, source);
  arguments.Parse();

  RequireFolderName(destination);
  source = ResolveSource(source);
  const Reader read = OpenReader(source);
  const std::string run = ResolveRun(read, prefix);
  const fs::path model_dir = ModelOf(read, run);
  if (source.dir.empty()) {
    Receive(destination, [&](const PieceSink& sink) {
      FetchModel(ReadConnectFile(source.connect_file), run, model_dir.filename(), sink);
    });
  } else {
    CopyModel(model_dir, destination);
  }
  Note(std::format("Exported run {} to {}", run, destination.string()));
  const auto is_code = [](const fs::path& file) {
    return file.filename().string().starts_with("mixer");
  };
  if (std::ranges::any_of(fs::directory_iterator(destination), is_code)) {
    Note("Its variant is the code in mixer*.py, so commands load it only with --allow-code.");
  }
}

const Subcommand kExportCommand(Group::kModels, 1, kExportHelp, ExportCommand);

}  // namespace

void CopyModel(const fs::path& model_dir, const fs::path& destination) {
  Receive(destination, [&](const PieceSink& sink) { server::SendModel(model_dir, sink); });
}

}  // namespace ablate
