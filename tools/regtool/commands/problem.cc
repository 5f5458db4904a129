#include <memory>
#include <nlohmann/json.hpp>

#include "lib/base/error.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

struct ProblemOptions {
  ProblemArguments problems;
  std::vector<std::string> custom_operations;
  bool as_json = false;
};

Json DescribeEntry(const importer::WorkloadEntry& entry) {
  Json dims = Json::object();
  for (const Dimension& dimension : entry.problem.Dimensions())
    dims[std::string(dimension.name)] = dimension.size;
  Json object = {{"problem", entry.text},
                 {"op", entry.problem.operation()},
                 {"count", entry.count},
                 {"dims", dims},
                 {"operations", entry.problem.OperationCount()},
                 {"bytes", entry.problem.ByteCount()}};
  if (!entry.name.empty()) object["name"] = entry.name;
  if (!entry.unsupported.ok()) object["unsupported"] = entry.unsupported.message();
  return object;
}

Result<Exit> ShowProblems(ProblemOptions options) {
  options.problems.AdviseOption("--custom NAME");
  for (const std::string& name : options.custom_operations) options.problems.AllowOperation(name);
  PLANREG_ASSIGN(const importer::Workload workload,
                 options.problems.Open(/*keeps_unsupported=*/true));
  Table table({">count", ">GFLOP", ">bytes", "problem", "name"});
  PLANREG_TRY(workload.stream([&](const importer::WorkloadEntry& entry) {
    if (options.as_json) {
      PrintJson(DescribeEntry(entry));
    } else {
      table.AddRow({std::to_string(entry.count),
                    fmt::format("{:.3f}", entry.problem.OperationCount() / 1e9),
                    FormatBytes(entry.problem.ByteCount()), entry.text, entry.name});
    }
    return Status();
  }));
  if (!options.as_json) table.Print();
  return Exit::kDone;
}

}  // namespace

Command ProblemCommand() {
  const auto options = std::make_shared<ProblemOptions>();
  Command command{"problem",
                  "Parse problems and print them in full",
                  "regtool problem 'conv --dir=FWD_I mb32ic64ih56oc64kh3ph1'",
                  {},
                  [options] { return ShowProblems(*options); }};
  options->problems.AddTo(&command.options);
  command.options.push_back(
      {"--custom", &options->custom_operations, "NAME", "Accept an operation of your own"});
  command.options.push_back({"--json", &options->as_json, "", "Print one JSON object a line"});
  return command;
}

}  // namespace planreg::regtool
