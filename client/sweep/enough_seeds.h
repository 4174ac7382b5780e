#pragma once

#include "client/sweep/notes.h"
#include "common/study/submission.h"

namespace ablate::sweep {

// Says so if the test of the sweep's metric cannot pass with its seeds, and how many it needs.
void NoteTooFewSeeds(const Submission& submission, Notes& notes);

}  // namespace ablate::sweep
