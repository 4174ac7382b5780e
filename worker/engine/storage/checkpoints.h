#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "worker/engine/model/parameters.h"

// A checkpoint is a 24-byte header and then a safetensors file. The header holds "ABLTCKPT", the
// format version (8 bytes, little-endian) and the checksum of all the other bytes (8).
namespace ablate {

// The checkpoints of one run, as one of its attempts sees them.
class Checkpoints {
 public:
  // `run` is the run's serialized spec, so that no other run's checkpoint is ever loaded.
  Checkpoints(std::filesystem::path dir, std::string run, int attempt);

  // Saves atomically, then removes all but this checkpoint and the last good one before it.
  void Save(int64_t step, const NamedTensors& state);

  // Loads the newest checkpoint that verifies into `state` and returns its step. It logs each one
  // that it passes over, and throws BadInput at one of a newer format. The checkpoint may lack the
  // tensors of `optional`, which then stay as they are.
  std::optional<int64_t> Restore(const NamedTensors& state, const NamedTensors& optional = {});

  // Those of later attempts stay, in case this one has been given up for dead.
  void RemoveAll() const;

 private:
  bool Load(const std::filesystem::path& path, int64_t step, NamedTensors state,
            const NamedTensors& optional) const;
  void RemoveAllBut(const std::filesystem::path& first, const std::filesystem::path& second) const;

  std::filesystem::path dir_;
  std::string run_;
  int attempt_;
  std::filesystem::path last_good_;
};

}  // namespace ablate
