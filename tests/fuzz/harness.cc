#include "tests/fuzz/harness.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace planreg::fuzz {
namespace {

struct OwnedFolder {
  std::filesystem::path path;

  OwnedFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "planreg-fuzz-XXXXXX";
    Expect(mkdtemp(pattern.data()) != nullptr, "the scratch folder can be created");
    path = std::filesystem::absolute(pattern);
  }
  ~OwnedFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

void CheckPlan(const Plan& plan) {
  const auto buffer_count = std::ssize(plan.buffers());
  for (const PlanBuffer& buffer : plan.buffers()) {
    Expect(buffer.role != BufferRole::kScratch ||
               buffer.workspace_offset + buffer.bytes <= plan.workspace_bytes(),
           "scratch buffers lie inside the workspace");
  }
  for (const PlanStep& step : plan.steps()) {
    Expect(step.zeroed_buffer < buffer_count, "a step fills a buffer of the plan");
    for (const PlanArgument& argument : step.arguments) {
      Expect(argument.buffer < buffer_count, "an argument is a buffer of the plan");
    }
    for (size_t axis = 0; axis < step.global.size(); ++axis) {
      Expect(step.global[axis] % step.local[axis] == 0, "a grid is made of whole groups");
    }
    Expect(step.defines.empty() || !step.BuildOptions().empty(), "macros reach the compiler");
  }
}

}  // namespace

void Expect(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error("broken: " + std::string(promise));
}

bool IsAccepted(const Status& status) {
  Expect(status.ok() || !status.message().empty(), "a refusal has a message");
  return status.ok();
}

const std::filesystem::path& ScratchFolder() {
  static const OwnedFolder folder;
  return folder.path;
}

std::string WriteScratchFile(std::string_view name, std::string_view contents) {
  const std::filesystem::path path = ScratchFolder() / name;
  // Some file systems flush a file that is truncated and written again.
  std::filesystem::remove(path);
  std::ofstream file(path, std::ios::binary);
  Expect((file << contents).flush().good(), "a scratch file can be written");
  return path;
}

std::string WriteFileAndPart(std::string_view name, std::string_view input) {
  const size_t end = std::min(input.find('\f'), input.size());
  WriteScratchFile("part", input.substr(std::min(end + 1, input.size())));
  return WriteScratchFile(name, input.substr(0, end));
}

void UseSelector(const Selector& selector, const Problem& problem) {
  const Query limited{.max_workspace_bytes = 4096,
                      .deterministic = true,
                      .constant_weights = true,
                      .scope = Scope::kEnumerated};
  Plan plan;
  for (const Query& query : {Query(), limited}) {
    Candidate candidates[3];
    const Selection selection = selector.Select(problem, candidates, query);
    Expect(selection.ok() == (selection.count > 0), "a selection has candidates if it is ok");
    Expect(selector.Explain(problem, query).reason.empty() == selection.ok(),
           "an explanation agrees with the selection");
    for (const Candidate& candidate : std::span(candidates).first(selection.count)) {
      Expect(candidate.workspace_bytes <= query.max_workspace_bytes, "the workspace is in bounds");
      if (IsAccepted(selector.Resolve(problem, candidate, &plan))) CheckPlan(plan);
    }
  }
}

}  // namespace planreg::fuzz
