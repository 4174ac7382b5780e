#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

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

}  // namespace ablate
