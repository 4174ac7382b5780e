#include "client/share/bundle_inputs.h"

#include <algorithm>
#include <format>
#include <optional>
#include <set>

#include "client/data/reader/list_files.h"
#include "client/data/reader/own_files.h"
#include "client/render/note.h"
#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/artifacts.h"
#include "common/rpc/connect_file.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Makes the folders above it. The name comes from whoever submitted the sweep.
fs::path PlaceWithin(const fs::path& root, const fs::path& name) {
  if (name.empty() || name.is_absolute() || std::ranges::count(name, fs::path("..")) > 0) {
    throw BadInput(std::format("the sweep's record has the path {}, which leads out of a bundle",
                               name.string()));
  }
  fs::create_directories((root / name).parent_path());
  return root / name;
}

void CopyContent(const fs::path& from, const fs::path& to) {
  AtomicFile copy(to);
  ReadInPieces(from, [&](std::string_view piece) { copy.Append(piece); });
  copy.Commit();
}

// Returns the path of each dataset's tokenizer.json. Datasets with one tokenizer share a folder.
std::map<std::string, std::string> PlaceTokenizers(const Source& source,
                                                   const sweep::Fingerprint& fingerprint,
                                                   const fs::path& root) {
  std::map<std::string, std::string> paths;
  for (const sweep::RecordedDataset& dataset : fingerprint.datasets) {
    if (!dataset.has_tokenizer) continue;
    CheckDigest(dataset.digest);
    const fs::path incoming = root / "tokenizers" / dataset.digest;
    fs::create_directories(incoming);
    if (source.dir.empty())
      FetchTokenizer(ReadConnectFile(source.connect_file), dataset.digest, incoming);
    Digest content;
    for (const std::string_view name : {kTokenizerFile, kTokenizerConfigFile}) {
      if (!source.dir.empty()) {
        CopyContent(source.dir / kDatasetsFolder / dataset.digest / name, incoming / name);
      }
      content.Add(ReadFile(incoming / name));
    }
    const fs::path folder = "tokenizers/" + content.Finish().substr(0, 12);
    fs::remove_all(root / folder);
    fs::rename(incoming, root / folder);
    paths[dataset.digest] = folder / kTokenizerFile;
  }
  return paths;
}

// The rows are data, and the templates are not. The digests also keep a record from naming a file
// that its submitter could not read.
void PlaceTasks(const sweep::RecordedInput& input, bool with_rows, const fs::path& folder) {
  for (const auto& [name, digest] : input.task_files) {
    if (!with_rows && !name.ends_with(".yaml") && !name.ends_with(".yml")) continue;
    const fs::path file = fs::path(input.path) / name;
    std::error_code ignored;
    if (fs::is_regular_file(file, ignored) && DigestOfFile(file) == digest) {
      CopyContent(file, PlaceWithin(folder, name));
      continue;
    }
    const std::string fault =
        file.string() + " is missing, or has changed since the sweep was submitted";
    if (with_rows) throw BadInput(fault + "; restore it, or leave out --with-data");
    Note(std::format("Warning: {}, so the bundle lacks it.", fault));
  }
}

// A corpus has the files that planning would list. A model or a dataset is one flat folder.
FileList FilesOfInput(const sweep::RecordedInput& input) {
  if (input.key.empty()) return ListFiles(input.path, "/");
  const fs::path path = input.path;
  FileList list{{}, (path.has_filename() ? path : path.parent_path()).parent_path(), {}};
  if (!fs::is_directory(path)) {
    list.files = {path};
  } else {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      const bool is_hidden = entry.path().filename().native().starts_with('.');
      if (entry.is_regular_file() && !is_hidden) list.files.push_back(entry.path());
    }
  }
  std::erase_if(list.files, [](const fs::path& file) { return !SecretIn(file).empty(); });
  return list;
}

fs::path CommonFolder(const fs::path& a, const fs::path& b) {
  fs::path common;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end() && *x == *y; ++x, ++y) {
    common /= *x;
  }
  return common;
}

// The copies lie as the originals do, since the names of files and folders tell the splits.
void PlaceData(const std::vector<sweep::RecordedInput>& inputs, const fs::path& root,
               std::vector<std::string>& places) {
  std::optional<fs::path> top;
  std::set<fs::path> files;
  std::vector<size_t> copied;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (places[i] != inputs[i].path || inputs[i].key == "eval.task_dir") continue;
    const FileList list = FilesOfInput(inputs[i]);
    top = CommonFolder(top.value_or(list.above), list.above);
    files.insert(list.files.begin(), list.files.end());
    copied.push_back(i);
  }
  const auto mirrored = [&](const fs::path& path) {
    return "data" / path.lexically_relative(*top);
  };
  for (const size_t i : copied) places[i] = mirrored(inputs[i].path);
  std::map<fs::path, fs::path> copies;
  for (const fs::path& file : files) {
    const fs::path copy = PlaceWithin(root, mirrored(file));
    // A file with several names is read once, and so must its copy be.
    const auto [first, is_new] = copies.try_emplace(fs::canonical(file), copy);
    if (is_new) {
      CopyContent(file, copy);
    } else {
      fs::create_symlink(first->second.lexically_relative(copy.parent_path()), copy);
    }
  }
}

}  // namespace

std::vector<std::string> PlaceInputs(const Source& source, const sweep::SweepRecord& record,
                                     const std::map<std::string, std::string>& stored,
                                     bool with_data, const fs::path& root) {
  for (const auto& [path, text] : stored) {
    if (!path.starts_with("variants/")) continue;
    const fs::path file = PlaceWithin(root, path);
    if (file.has_filename()) WriteFileAtomically(file, text);
  }
  const auto tokenizers = PlaceTokenizers(source, record.fingerprint, root);
  std::vector<std::string> places;
  for (const sweep::RecordedInput& input : record.inputs) {
    PlaceTasks(input, with_data, root / "tasks");
    if (!input.stored_as.empty()) {
      places.push_back(input.stored_as);
    } else if (tokenizers.contains(input.tokenizer_of)) {
      places.push_back(tokenizers.at(input.tokenizer_of));
    } else if (with_data && !input.task_files.empty()) {
      places.emplace_back("tasks");
    } else {
      places.push_back(input.path);
    }
  }
  if (with_data) PlaceData(record.inputs, root, places);
  return places;
}

}  // namespace ablate
