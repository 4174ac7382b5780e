#include "client/sweep/evaluation_cache.h"

#include "client/data/hub/shelf.h"
#include "common/base/digest/digest.h"
#include "common/base/files.h"
#include "common/base/strings.h"

namespace ablate::sweep {
namespace {

namespace fs = std::filesystem;

bool IsSound(const EvaluationFile& file) {
  return fs::is_regular_file(file.path) && DigestOfFile(file.path) == file.digest;
}

void Write(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  WriteFileAtomically(path, text);
}

}  // namespace

EvaluationFile EvaluationCache::Store(std::string_view text) const {
  const std::string digest = DigestOf(text);
  EvaluationFile file{digest, folder_ / digest};
  if (!IsSound(file)) Write(file.path, text);
  return file;
}

EvaluationFile EvaluationCache::Recall(std::string_view recipe,
                                       const std::function<std::string()>& make) const {
  const fs::path record = folder_ / "recipes" / DigestOf(recipe);
  const std::string digest = fs::is_regular_file(record) ? ReadFile(record) : "";
  EvaluationFile file{digest, folder_ / digest};
  if (IsHex(digest, hub::kSha256Digits) && IsSound(file)) return file;
  file = Store(make());
  Write(record, file.digest);
  return file;
}

}  // namespace ablate::sweep
