#include "client/data/hub/retry.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <thread>

namespace ablate::hub {
namespace {

constexpr double kFirstWaitSeconds = 0.5;
constexpr double kLongestWaitSeconds = 60;
constexpr std::chrono::minutes kLongestAskedWait{15};  // The Hub's limits renew every five.

}  // namespace

void Retries::Run(const std::function<void()>& attempt) {
  while (true) {
    try {
      attempt();
      return;
    } catch (const PassingError& error) {
      const double seconds =
          error.wait ? static_cast<double>(error.wait->count())
                     : std::min(std::ldexp(kFirstWaitSeconds, failures_), kLongestWaitSeconds);
      if (error.wait && *error.wait > kLongestAskedWait) {
        throw Error(std::format("{}. It asks to wait {} s; the same command then resumes",
                                error.what(), error.wait->count()));
      }
      if (++failures_ > most_) {
        throw Error(std::format("{}. Check the network and HF_ENDPOINT; the same command resumes",
                                error.what()));
      }
      note_(std::format("{}; retry {} of {} in {} s", error.what(), failures_, most_, seconds));
      std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
    }
  }
}

}  // namespace ablate::hub
