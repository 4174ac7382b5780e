#pragma once

#include <string>

namespace ablate {
namespace v1 {
class SweepStatus;
}  // namespace v1

// Printable lines about the first few failed runs that the sweep lists: each one's cause, and the
// end of the log of the rank that failed. Empty if it lists none.
std::string DescribeFailures(const v1::SweepStatus& sweep);

}  // namespace ablate
