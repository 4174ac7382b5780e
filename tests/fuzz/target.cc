#include "tests/fuzz/target.h"

#include <fstream>
#include <stdexcept>

#include "common/base/error.h"
#include "tests/support/temporary_directory.h"

namespace ablate::fuzz {

std::vector<Target> AllTargets() {
  std::vector<Target> targets = DataTargets();
  for (Target& target : EngineTargets()) targets.push_back(std::move(target));
  return targets;
}

bool Accepts(const Target& target, std::string_view bytes) {
  try {
    target.feed(bytes);
    return true;
  } catch (const BadInput&) {
    return false;
  }
}

void Require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

std::filesystem::path SaveInput(const std::filesystem::path& name, std::string_view bytes) {
  static const test::TemporaryDirectory folder;
  std::filesystem::path path = folder.path() / name;
  // Some file systems wait for the disk when a file is overwritten.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace ablate::fuzz
