#include "worker/engine/storage/start_from.h"

#include <format>
#include <iostream>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/core/initial_weights.h"
#include "worker/engine/storage/model_folder.h"
#include "worker/engine/storage/safetensors.h"

namespace ablate {

void StartFrom(const std::filesystem::path& weights, const RunSpec& run, const Decoder& model) {
  const MappedFile file(weights);
  const SafetensorsLayout layout = ParseSafetensorsLayout(file.bytes(), weights);
  const NamedTensors own = model.Tensors();
  NamedTensors from;
  NamedTensors to;
  for (const auto& [name, stored] : KeptTensors(layout, run, model.Outline())) {
    from[name] = TensorOf(layout.tensors.at(stored));
    to[name] = own.at(name);
  }
  if (to.empty()) throw BadInput("none of the tensors of model.init_from fits the run's model");
  RequireKnownIds(from, model.config(), "model.init_from");
  CopyByName(from, to, weights);
  std::cerr << std::format("{} tensors start from model.init_from, and {} from the seed\n",
                           to.size(), own.size() - to.size());
}

}  // namespace ablate
