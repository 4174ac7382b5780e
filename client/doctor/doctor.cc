#include <algorithm>
#include <array>
#include <chrono>
#include <format>
#include <functional>
#include <iostream>
#include <iterator>
#include <limits>

#include "client/access/connection.h"
#include "client/data/dataset.h"
#include "client/doctor/fleet.h"
#include "client/doctor/group_probe.h"
#include "client/doctor/host.h"
#include "client/render/columns.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/usage/options.h"
#include "common/base/cache_directory.h"
#include "common/base/error.h"
#include "common/rpc/channel.h"

namespace ablate::doctor {
namespace {

using std::chrono::milliseconds;

struct DoctorOptions {
  Source source;
  int ranks = 0;  // Of the trial gang; 0 spans the idle workers.
  int timeout_seconds = 120;
  Format format = Format::kTable;
};

std::string NameOf(Health health) {
  return std::array{"ok", "skipped", "warning", "problem"}.at(static_cast<size_t>(health));
}

bool HasProblem(const Findings& findings) {
  return std::ranges::count(findings, Health::kProblem, &Finding::health) > 0;
}

void Append(Findings more, Findings& findings) {
  std::ranges::move(more, std::back_inserter(findings));
}

// What keeps a gang from being tried is one more finding, and must not cost the others.
Findings TryGang(const std::string& subject, const std::function<Findings()>& probe) {
  try {
    return probe();
  } catch (const Error& error) {
    return {{"group", subject, Health::kProblem, error.what(), "mend that, and run this again"}};
  }
}

Findings CheckService(const std::filesystem::path& connect_file, const DoctorOptions& options) {
  const ConnectInfo info = ReadConnectFile(connect_file);
  const auto connection_is = [&](Health health, std::string text, std::string remedy = "") {
    return Finding{"connection", info.address, health, std::move(text), std::move(remedy)};
  };
  Connection connection(connect_file);
  const auto now = [] {
    return std::chrono::floor<milliseconds>(std::chrono::system_clock::now().time_since_epoch());
  };
  v1::ListWorkersResponse fleet;
  milliseconds asked_at{};
  try {
    GetStatus(connection, "");  // First, so that the round trip leaves out connecting.
    asked_at = now();
    fleet = connection.Ask<v1::ListWorkersResponse>(v1::ListWorkersRequest());
  } catch (const Unreachable& error) {
    return {connection_is(Health::kProblem, error.what(),
                          "from another host, it needs --listen with an address that this host "
                          "can reach, and its port open")};
  } catch (const Error& error) {
    if (info.role == "worker" && dynamic_cast<const Forbidden*>(&error) != nullptr) {
      return {connection_is(Health::kOk, "answers, and knows this worker's token"),
              {"workers", "all", Health::kSkipped, "a worker's token may not look at the service",
               "use connect-user.json, or connect-reader.json"}};
    }
    return {connection_is(Health::kProblem, error.what(),
                          "copy the connect file anew from the coordinator's folder")};
  }
  const milliseconds round_trip = now() - asked_at;
  Findings findings = {connection_is(
      Health::kOk, std::format("answers in {} ms, {}", round_trip.count(),
                               info.certificate.empty() ? "in plain text" : "over TLS"))};
  Append(CheckFleet(fleet, asked_at, round_trip), findings);
  if (info.role == "reader") {
    findings.push_back({"group", "workers", Health::kSkipped, "a reader may not start a gang",
                        "use connect-user.json"});
  } else {
    const auto probe = [&] {
      return ProbeWorkers(connection, fleet, options.ranks,
                          std::chrono::seconds(options.timeout_seconds));
    };
    Append(TryGang("workers", probe), findings);
  }
  return findings;
}

Findings Examine(const DoctorOptions& options) {
  Source source = options.source;
  const bool named =
      !source.dir.empty() || !source.connect_file.empty() || !ConnectFileFromEnvironment().empty();
  source = named ? ResolveSource(source) : Source{.dir = kDefaultDirectory};

  Findings findings = CheckDevices(std::chrono::seconds(options.timeout_seconds));
  findings.push_back(CheckFolder(DefaultCacheDirectory(), false));
  const bool can_train = HasEngine() && !HasProblem(findings);
  if (!source.dir.empty()) {
    findings.push_back(CheckFolder(source.dir, true));
    if (std::error_code unknown; std::filesystem::exists(source.dir / kConnectFileName, unknown)) {
      source.connect_file = source.dir / kConnectFileName;
    }
  }
  if (!source.connect_file.empty()) {
    Append(CheckService(source.connect_file, options), findings);
    return findings;
  }
  if (can_train) {
    const auto probe = [&] {
      return Findings{ProbeThisHost(options.ranks, std::chrono::seconds(options.timeout_seconds))};
    };
    Append(TryGang("this host", probe), findings);
  }
  findings.push_back({"connection", "coordinator", Health::kSkipped, "none is named or running",
                      "--connect FILE checks one, with its workers and their clocks"});
  return findings;
}

void PrintForReading(const Findings& findings) {
  std::vector<std::vector<std::string>> rows;
  for (const Finding& finding : findings) {
    rows.push_back({NameOf(finding.health), finding.check, finding.subject + ": " + finding.text});
    if (!finding.remedy.empty()) rows.push_back({"", "", "-> " + finding.remedy});
  }
  for (const std::string& line : AlignColumns(std::move(rows), std::vector(3, Align::kLeft))) {
    std::cout << line << '\n';
  }
}

Table FindingTable(const Findings& findings) {
  Table table = {.columns = {"check", "subject", "status", "finding", "remedy"}};
  for (const Finding& finding : findings) {
    table.rows.push_back({finding.check, finding.subject, NameOf(finding.health), finding.text,
                          TextOrNull(finding.remedy)});
  }
  return table;
}

constexpr CommandHelp kDoctorHelp = {
    "doctor", "Check devices, storage, clocks, the connection, and NCCL or Gloo",
    R"(Says how to mend what it finds, and exits with 1 for a problem. With a
coordinator it trains a toy model on a gang of the idle workers, at the lowest
priority; without one, on this host. It also tests the kernels on each GPU here.)",
    R"(  ablate doctor
  ablate doctor --connect runs/connect-user.json --ranks 16)"};

int DoctorCommand(Arguments& arguments) {
  DoctorOptions options;
  AddSource(arguments, options.source);
  arguments.AddNumber({"--ranks", "N", "The gang's size; it waits for room"}, options.ranks, 2,
                      1 << 16);
  arguments.AddNumber({"--timeout", "SECONDS", "How long to wait for a test (default 120)"},
                      options.timeout_seconds, 1, std::numeric_limits<int>::max());
  AddFormat(arguments, options.format);
  arguments.Parse();

  const Findings findings = Examine(options);
  if (options.format == Format::kTable) {
    PrintForReading(findings);
  } else {
    Print(FindingTable(findings), options.format, std::cout);
  }
  return HasProblem(findings) ? kExitFailure : kExitSuccess;
}

const Subcommand kDoctorCommand(Group::kService, 7, kDoctorHelp, DoctorCommand);

}  // namespace
}  // namespace ablate::doctor
