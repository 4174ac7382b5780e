#include "server/slurm/fitting.h"

#include <algorithm>
#include <format>
#include <functional>
#include <ranges>

namespace ablate::slurm {
namespace {

using server::Need;

// As the scheduler books them.
int SlotsForRank(const Config& config, const Need& need) {
  if (config.gpus_per_node > 0 || need.threads == 0) return 1;
  const int threads_per_slot = config.cores_per_node / config.slots_per_node;
  return std::min((need.threads - 1) / threads_per_slot + 1, config.slots_per_node);
}

// Takes the slots of as many of the runs as the room holds, and says whether that was any.
bool FillRoom(JobRoom& room, Need& need, int slots_for_rank) {
  int64_t ranks = 0;
  for (const int free : room.free_slots) ranks += free / slots_for_rank;
  const int64_t runs = std::min(need.runs, ranks / need.ranks);
  need.runs -= runs;
  ranks = runs * need.ranks;
  for (int& free : room.free_slots) {
    const int here = static_cast<int>(std::min<int64_t>(ranks, free / slots_for_rank));
    free -= here * slots_for_rank;
    ranks -= here;
  }
  return runs > 0;
}

// The last rooms that run nothing and, with those that are leaving, free so many nodes. None if
// they are too few.
std::set<JobId> JobsToClear(const std::vector<JobRoom>& rooms, int nodes) {
  for (const JobRoom& room : rooms) nodes -= room.leaving ? room.nodes : 0;
  std::set<JobId> jobs;
  for (const JobRoom& room : std::views::reverse(rooms)) {
    if (nodes <= 0 || room.busy || room.leaving) continue;
    jobs.insert(room.job);
    nodes -= room.nodes;
  }
  return nodes <= 0 ? jobs : std::set<JobId>();
}

}  // namespace

int NodesFor(const Config& config, const Need& need) {
  const int ranks_per_node = config.slots_per_node / SlotsForRank(config, need);
  return (need.ranks - 1) / ranks_per_node + 1;
}

std::string WhyNever(const Config& config, const Need& need) {
  if (need.device == server::kCuda && config.gpus_per_node == 0) {
    return "a GPU is needed, and the jobs ask for none; set gpus_per_node, or resources.device to "
           "cpu";
  }
  if (need.needs_code && !config.allow_code) {
    return "a variant in Python needs allow_code: true";
  }
  if (const int nodes = NodesFor(config, need); nodes > config.max_nodes) {
    return std::format(
        "a gang of {} ranks needs {} nodes, and max_nodes is {}; raise it, or lower "
        "resources.ranks",
        need.ranks, nodes, config.max_nodes);
  }
  return "";
}

Fit FitRuns(const Config& config, std::vector<Need> needs, std::vector<JobRoom> rooms,
            const std::set<int>& barred) {
  std::erase_if(needs, [&](const Need& need) { return !WhyNever(config, need).empty(); });
  std::ranges::stable_sort(needs, std::greater(), [&](const Need& need) {
    return std::pair(NodesFor(config, need), int64_t{need.ranks} * SlotsForRank(config, need));
  });
  int spare_nodes = config.max_nodes;
  for (const JobRoom& room : rooms) spare_nodes -= room.nodes;

  Fit fit;
  bool saving_up = false;  // For a run that narrower ones would otherwise keep out for ever.
  for (Need& need : needs) {
    const int nodes = NodesFor(config, need);
    const int slots_for_rank = SlotsForRank(config, need);
    for (JobRoom& room : rooms) {
      if (FillRoom(room, need, slots_for_rank) && room.job != 0) fit.needed.insert(room.job);
    }
    if (saving_up || barred.contains(nodes)) continue;
    for (; need.runs > 0 && nodes <= spare_nodes; spare_nodes -= nodes) {
      rooms.push_back({.nodes = nodes, .free_slots = std::vector(nodes, config.slots_per_node)});
      FillRoom(rooms.back(), need, slots_for_rank);
      fit.missing.push_back(nodes);
    }
    saving_up = need.runs > 0 && std::ranges::none_of(rooms, [&](const JobRoom& room) {
                  return std::ssize(room.free_slots) >= nodes;
                });
    if (saving_up) fit.in_the_way = JobsToClear(rooms, nodes - spare_nodes);
  }
  return fit;
}

}  // namespace ablate::slurm
