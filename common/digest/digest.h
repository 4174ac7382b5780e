#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "ablate/run_spec.h"

namespace ablate {

// SHA-256, as 64 lower-case hexadecimal digits.
class Digest {
 public:
  Digest();
  ~Digest();

  void Add(std::string_view bytes);
  // Ends the digest: nothing may be added afterwards.
  std::string Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::string DigestOf(std::string_view bytes);
std::string DigestOfFile(const std::filesystem::path& path);

// A run's identity: the first 16 digits of the digest of Serialize(spec).
std::string RunId(const RunSpec& spec);

// The digest of the two shards and the two tokenizer files in a dataset's folder.
std::string DigestOfDataset(
    const std::filesystem::path& dir,
    const std::function<std::string(const std::filesystem::path&)>& digest_of_file = DigestOfFile);

}  // namespace ablate
