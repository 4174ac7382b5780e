#include "server/scheduler/run_queue.h"

#include <utility>

#include "server/scheduler/put.h"

namespace ablate::server {

void RunQueue::SetPriority(const std::string& sweep, int priority) {
  Line& line = lines_[sweep];
  Move(line, {-int64_t{priority}, line.standing.slots, ++last_turn_});
}

void RunQueue::SendToBack(const std::string& sweep) {
  Line& line = lines_.at(sweep);
  Move(line, {line.standing.minus_priority, line.standing.slots, ++last_turn_});
}

void RunQueue::Charge(const std::string& sweep, int64_t slots) {
  Line& line = lines_.at(sweep);
  Move(line, {line.standing.minus_priority, line.standing.slots + slots, line.standing.turn});
}

void RunQueue::Index(const Claim& claim, const Demand& demand, const Run& run, bool present) {
  Line& line = lines_.at(claim.sweep->name);
  auto& runs = line.lanes[demand];
  Put(runs, claim.position, &run, present);
  if (runs.size() > (present ? 1 : 0)) return;
  auto& sweeps = sweeps_by_lane_[demand];
  Put(sweeps, line.standing, claim.sweep->name, present);
  if (runs.empty()) line.lanes.erase(demand);
  if (sweeps.empty()) sweeps_by_lane_.erase(demand);
}

std::vector<RunQueue::Head> RunQueue::Heads() const {
  std::map<std::pair<Standing, int64_t>, Head> in_order;
  for (const auto& [demand, sweeps] : sweeps_by_lane_) {
    const auto& [standing, sweep] = *sweeps.begin();
    const auto& [position, run] = *lines_.at(sweep).lanes.at(demand).begin();
    in_order[{standing, position}] = {sweep, static_cast<int>(-standing.minus_priority), run,
                                      demand};
  }
  std::vector<Head> heads;
  heads.reserve(in_order.size());
  for (auto& [order, head] : in_order) heads.push_back(std::move(head));
  return heads;
}

void RunQueue::Move(Line& line, const Standing& standing) {
  for (const auto& [demand, runs] : line.lanes) {
    auto& sweeps = sweeps_by_lane_.at(demand);
    auto node = sweeps.extract(line.standing);
    node.key() = standing;
    sweeps.insert(std::move(node));
  }
  line.standing = standing;
}

}  // namespace ablate::server
