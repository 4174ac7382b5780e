#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "worker/engine/commands/arguments.h"
#include "worker/engine/model/decoder.h"

// The arguments that the commands on a model folder share.
namespace ablate {

struct OpenedModel {
  std::unique_ptr<Kernels> kernels;
  std::unique_ptr<Decoder> model;
};

// A command's own options and flags, and those that OpenModel reads.
Arguments ModelArguments(std::span<char*> words, std::set<std::string> options,
                         std::set<std::string> flags = {});

// Prepares the process, with --threads if the command takes that, and loads the path's model.
OpenedModel OpenModel(const Arguments& arguments);

// From --skip.
Layers LayersOf(const Arguments& arguments);

using Sequence = std::vector<int64_t>;

// The lines of --tokens. Throws BadInput for an id that the model lacks, and for a line that is
// longer than its fixed stream by more than `spare_ids`.
std::vector<Sequence> ReadSequences(const Arguments& arguments, const ModelConfig& model,
                                    int64_t spare_ids);

// What messages call that file: --tokens-name, where ablate has passed on the user's.
std::string TokensName(const Arguments& arguments);

}  // namespace ablate
