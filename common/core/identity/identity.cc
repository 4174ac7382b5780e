#include "common/core/identity/identity.h"

#include <format>

#include "ablate/token_shard.h"

namespace ablate {

std::string RunId(const RunSpec& spec) { return DigestOf(Serialize(spec)).substr(0, 16); }

std::string DigestOfDataset(
    const std::filesystem::path& dir,
    const std::function<std::string(const std::filesystem::path&)>& digest_of_file) {
  Digest digest;
  for (const std::string_view name :
       {kTrainShard, kValidationShard, kTokenizerFile, kTokenizerConfigFile}) {
    digest.Add(std::format("{} {}\n", name, digest_of_file(dir / name)));
  }
  return digest.Finish();
}

}  // namespace ablate
