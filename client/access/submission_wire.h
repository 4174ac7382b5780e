#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>

#include "client/sweep/plan.h"

// A sweep as the messages of SweepService.
namespace ablate {
namespace v1 {
class SubmitRequest;
}  // namespace v1

// A quarter of the most that gRPC receives in one message.
inline constexpr size_t kPartBytes = size_t{1} << 20;

// Stops, and returns false, as soon as `take` does.
bool ForEachPart(const Submission& submission,
                 const std::function<bool(const v1::SubmitRequest&)>& take);

// All that another program needs in order to submit the plan, as JSON. docs/api.md has the format.
void WriteSubmissionFile(const sweep::SweepPlan& plan, const std::filesystem::path& file);

}  // namespace ablate
