// Tensors of more than 2^31 elements. Strides make the kernels touch only a few of them, so the
// buffers need hardly any real memory on a CPU.
#include <fmt/core.h>

#include <bit>
#include <map>
#include <set>

#include "importer/tuner/manifests/space.h"
#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/support/backend.h"
#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

using SparseTensor = std::map<uint64_t, float>;  // By offset, in elements.

// Five images of 440 million pixels, of which the filter meets the first and the last.
constexpr std::string_view kWideConv =
    "--dt=bf16 --stag=abx --dtag=abx mb5ic1iw440000000oc1ow2kw1sw439999999";
const SparseTensor kCorners = {{0, 1},          {439999999, 2},  {440000000, 0},  {879999999, 0},
                               {880000000, 0},  {1319999999, 0}, {1320000000, 0}, {1759999999, 0},
                               {1760000000, 3}, {2199999999, 4}};

// Runs one kernel of every built-in family that claims to fit. One's name must end as given.
void CheckWideProblem(const std::string& text, const std::map<std::string, SparseTensor>& tensors,
                      std::string_view wanted_family = "_tiled", double buffer_gb = 4.4) {
  INFO(text);
  const Problem problem = testing::Value(Problem::Parse(text));
  const auto queue = testing::OpenTestQueue();
  const DeviceInfo& info = queue->device().info;
  if (static_cast<double>(info.max_buffer_bytes) < 1e9 * buffer_gb)
    return testing::ReportSkip(fmt::format("buffers of {} GB", buffer_gb));
  Writer writer;
  testing::RequireOk(writer.AddDevice(info));
  for (const FamilyDefinition& family : testing::Value(LoadBuiltInFamilies())) {
    if (!family.Serves(problem) || !CheckLaunchable(*queue->device().backend, family.spec).ok())
      continue;
    testing::Value(writer.AddFamily(family.spec));
    for (const ParameterValues& values : testing::Value(Enumerate(family.presets))) {
      const Status added =
          writer.AddDescriptor(info.name, problem, family.spec.name, values).status();
      if (added.code() != StatusCode::kNothingFits) testing::RequireOk(added);
    }
  }
  const testing::TempFolder folder;
  testing::RequireOk(writer.Publish(folder / "wide.planreg"));
  const Selector selector =
      testing::Value(Selector::Create(testing::Value(Registry::Open(folder / "wide.planreg")),
                                      {.api = queue->device().backend->api}));
  std::vector<Candidate> candidates(1000);
  candidates.resize(selector.Select(problem, candidates, {.scope = Scope::kEnumerated}).count);
  REQUIRE(!candidates.empty());

  std::set<std::string> families;
  for (const Candidate& candidate : candidates) {
    INFO(candidate.kernel);
    Plan plan;
    testing::RequireOk(selector.Resolve(problem, candidate, &plan));
    if (!families.emplace(plan.family()).second) continue;
    std::vector<DeviceBuffer> memory;
    for (const PlanBuffer& buffer : plan.buffers()) {
      if (!buffer.is_tensor()) continue;
      memory.push_back(testing::Value(queue->Allocate(buffer.bytes)));
      for (const auto& [offset, value] : tensors.at(std::string(buffer.name))) {
        const float initial = buffer.role == BufferRole::kInput ? value : -1;
        const uint16_t bits = std::bit_cast<uint32_t>(initial) >> 16;
        testing::RequireOk(
            queue->Write(memory.back(), 2 * offset, std::as_bytes(std::span(&bits, 1))));
      }
    }
    const DeviceBuffer workspace = testing::Value(queue->Allocate(plan.workspace_bytes() + 1));
    const auto prepared = testing::Value(queue->Prepare(plan));
    testing::RequireOk(prepared->Bind(memory, workspace));
    testing::RequireOk(prepared->Run(nullptr));
    for (size_t i = 0; i < memory.size(); ++i) {
      for (const auto& [offset, value] : tensors.at(std::string(plan.buffers()[i].name))) {
        uint16_t bits = 0;
        testing::RequireOk(
            queue->Read(memory[i], 2 * offset, std::as_writable_bytes(std::span(&bits, 1))));
        CHECK(std::bit_cast<float>(uint32_t{bits} << 16) == value);
      }
    }
  }
  CHECK(std::ranges::any_of(families,
                            [&](const auto& name) { return name.ends_with(wanted_family); }));
}

TEST_CASE("Whatever fits a tensor of more than 2^31 elements reaches all of it", "[wide]") {
  const bool is_gpu = testing::TestDevice() == "gpu";
  if (is_gpu && !testing::FindTestDevice().ok())
    return testing::ReportSkip("there is no GPU for this backend");
  const SparseTensor doubled = {{0, 2}, {1, 4}, {2, 0}, {3, 0}, {4, 0},
                                {5, 0}, {6, 0}, {7, 0}, {8, 6}, {9, 8}};
  CheckWideProblem(fmt::format("conv --dir=FWD_I {}", kWideConv),
                   {{"src", kCorners}, {"wei", {{0, 2}}}, {"dst", doubled}});
  CheckWideProblem(fmt::format("conv --dir=BWD_W {}", kWideConv),
                   {{"src", kCorners}, {"diff_dst", doubled}, {"diff_wei", {{0, 60}}}});
  // Shorter images suit the depthwise kernels too. These tensors have the first of two channels.
  const std::string images =
      "--dt=bf16 --stag=axb --dtag=axb g2mb5ic2ih18000iw15000oc2oh1ow2kh1kw1sh18000sw14999ph0pw0";
  SparseTensor src, dst;
  for (const auto& [i, value] : doubled) {
    src[i / 2 * 540000000 + i % 2 * 29998] = value / 2;
    dst[2 * i] = value;
  }
  CheckWideProblem("conv --dir=FWD_I " + images, {{"src", src}, {"wei", {{0, 2}}}, {"dst", dst}},
                   "depthwise_general", 5.4);
  CheckWideProblem("conv --dir=BWD_W " + images,
                   {{"src", src}, {"diff_dst", dst}, {"diff_wei", {{0, 60}}}},
                   "depthwise_bwd_weights", 5.4);
  const SparseTensor far_rows = {{0, 1}, {1100000000, 2}, {2200000000, 3}};
  CheckWideProblem("matmul --dt=bf16 --strides=1100000000x1::1100000000x1 3x1:1x1",
                   {{"src", far_rows}, {"wei", {{0, 1}}}, {"dst", far_rows}});
  if (!is_gpu) return testing::ReportSkip("writing 2^31 elements takes a CPU too long");
  SparseTensor gradient = kCorners;
  gradient[2199999998] = 0;
  CheckWideProblem(fmt::format("conv --dir=BWD_D {}", kWideConv),
                   {{"diff_src", gradient}, {"wei", {{0, 0.5}}}, {"diff_dst", doubled}});
}

}  // namespace
}  // namespace planreg::importer
