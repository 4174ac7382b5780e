#pragma once

#include <vector>

#include "client/data/dataset.h"
#include "client/data/tasks/tasks.h"
#include "common/base/progress.h"

namespace ablate::tasks {

// For each task's rows, the share that the dataset's training shard holds. It is read once for all
// tasks. Texts are compared by their letters and digits, so that a prompt's wording, a detokenizer
// and the layout of another export hide nothing.
std::vector<double> Contamination(const std::vector<std::vector<Example>>& tasks,
                                  const Dataset& dataset, const Reporter& reporter);

}  // namespace ablate::tasks
