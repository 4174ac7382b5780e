#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/scheduler/entry.h"
#include "server/scheduler/worker_pool.h"
#include "tests/server/scheduler_support.h"

namespace ablate::server {

// Workers and runs, for the parts of the scheduler without the scheduler.
class PartsTest : public ::testing::Test {
 protected:
  void AddWorker(const std::string& name, const Offer& offer) { pool.Admit({name, "1"}, offer); }

  Entry& AddRun(const std::string& id, int priority = 0) {
    sweeps[priority].priority = priority;
    return runs[id] = {.run = {.id = id}, .claims = {{&sweeps[priority]}}};
  }

  static Rank At(const std::string& worker, std::vector<int> slots) {
    return {{worker, "1"}, std::move(slots)};
  }

  Entry& AddRunning(const std::string& id, const Rank& rank, int priority = 0) {
    Entry& entry = AddRun(id, priority);
    entry.run.state = RunState::kRunning;
    entry.run.attempt = Attempt{.number = 1, .ranks = {rank}};
    pool.Book(rank, {id, 1, 0});
    return entry;
  }

  WorkerPool pool;
  std::map<int, LiveSweep> sweeps;  // By priority.
  Entries runs;
};

}  // namespace ablate::server
