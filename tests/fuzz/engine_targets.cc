#include <ATen/ops/zeros.h>

#include <cstdint>

#include "common/base/checksum.h"
#include "common/base/error.h"
#include "tests/fuzz/target.h"
#include "worker/engine/storage/checkpoints.h"
#include "worker/engine/storage/safetensors.h"

namespace ablate::fuzz {
namespace {

constexpr size_t kChecksumOffset = 16;
constexpr size_t kCheckpointHeaderBytes = 24;

void FeedSafetensors(std::string_view bytes) {
  for (const auto& [name, tensor] : ParseSafetensors(bytes, "model.safetensors").tensors) {
    // Reads every byte here, where the sanitizer sees it.
    Checksum({static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()});
  }
}

// A fuzzer would never guess the checksum, so one that starts with 0 is put right.
void FeedCheckpoint(std::string_view bytes) {
  std::string file(bytes);
  if (bytes.size() >= kCheckpointHeaderBytes && bytes[kChecksumOffset] == 0) {
    const uint64_t checksum =
        Checksum(bytes.substr(kCheckpointHeaderBytes), Checksum(bytes.substr(0, kChecksumOffset)));
    file.replace(kChecksumOffset, sizeof checksum, LittleEndian(checksum));
  }
  Checkpoints checkpoints(SaveInput("attempt-1-step-7.ckpt", file).parent_path(), "r", 1);
  const NamedTensors state = {{"a", at::zeros({2, 1})}, {"b", at::zeros({}, at::kLong)}};
  if (!checkpoints.Restore(state)) throw BadInput("it was passed over");
}

}  // namespace

std::vector<Target> EngineTargets() {
  const std::string header = R"({"__metadata__":{"run":"r","step":"7"},)"
                             R"("a":{"dtype":"F32","shape":[2,1],"data_offsets":[8,16]},)"
                             R"("b":{"dtype":"I64","shape":[],"data_offsets":[0,8]}})";
  const std::string tensors =
      LittleEndian(uint64_t{header.size()}) + header + LittleEndian(int64_t{3}, 1.5F, 2.5F);
  return {{"safetensors", FeedSafetensors, {tensors}},
          {"checkpoint", FeedCheckpoint, {"ABLTCKPT" + LittleEndian(1L, 0L) + tensors}}};
}

}  // namespace ablate::fuzz
