#include "server/coordinator/log.h"

#include <chrono>
#include <cstdio>
#include <format>
#include <string>
#include <utility>

#include "common/base/threads.h"
#include "server/store/text.h"

namespace ablate::server {

void Log(std::string_view text) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  std::fputs(std::format("{:%FT%TZ} {}\n", now, OneLine(Abridged(text, 600))).c_str(), stderr);
}

void LogFailure(const std::exception& error) {
  static Mutex mutex;
  static std::string last ABLATE_GUARDED_BY(mutex);
  const MutexLock lock(mutex);
  if (std::exchange(last, error.what()) != error.what()) Log("error: " + last);
}

std::string NewsOf(const Effect& effect) {
  if (const auto* joined = std::get_if<OfferChanged>(&effect)) {
    const Offer& offer = joined->offer;
    if (offer.draining) return std::format("worker {} is stopping", joined->worker);
    return std::format("worker {} joined: host {}, device {}, slots {}, threads a slot {}",
                       joined->worker, offer.host, offer.device, offer.slots,
                       offer.threads_per_slot);
  }
  if (const auto* gone = std::get_if<WorkerGone>(&effect)) {
    return std::format("worker {} {}", gone->worker, gone->cause);
  }
  if (const auto* drained = std::get_if<WorkerDrained>(&effect)) {
    return std::format("worker {} is {}drained", drained->worker,
                       drained->drained ? "" : "no longer ");
  }
  if (const auto* aside = std::get_if<SiteSetAside>(&effect)) {
    return std::format("on worker {}, {}", aside->site.worker, aside->news);
  }
  if (const auto* ended = std::get_if<AttemptEnded>(&effect)) {
    if (ended->outcome == OutcomeName(Outcome::kSucceeded)) return "";
    return std::format("run {}, attempt {}: {}{}{}", ended->run, ended->number, ended->outcome,
                       ended->message.empty() ? "" : ": ", ended->message);
  }
  if (const auto* changed = std::get_if<RunChanged>(&effect)) {
    if (changed->run.state != RunState::kFailed || changed->before == RunState::kFailed) return "";
    return std::format("run {} failed", changed->run.id);
  }
  if (const auto* removed = std::get_if<SweepRemoved>(&effect)) {
    return std::format("sweep {} removed", removed->name);
  }
  if (const auto* steered = std::get_if<SweepSteered>(&effect)) {
    const auto& [name, arm, hold] = *steered;
    return std::format("{}sweep {} {}", arm.empty() ? "" : "arm " + arm + " of ", name,
                       hold.cancelled ? "cancelled"
                       : hold.paused  ? "paused"
                                      : "resumed");
  }
  return "";
}

}  // namespace ablate::server
