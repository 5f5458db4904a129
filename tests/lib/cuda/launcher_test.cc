#include <cstdlib>
#include <future>

#include "lib/plan/resolve.h"
#include "planreg/planreg_cuda.h"
#include "tests/lib/c/product_registry.h"
#include "tests/lib/cuda/support.h"

namespace planreg::testing {
namespace {

using cuda::Launcher;
using cuda::ProgramCache;
using Floats = std::vector<float>;
using Calls = decltype(DriverRecord::calls);

// src is {1 2; 3 4}. The weights are {5 6; 7 8}, and lie transposed.
constexpr char kTransposed[] = "matmul --wtag=ba 2x2:2x2";
const Floats kProduct = {19, 22, 43, 50};

struct Engine {
  cuda::Context context = UseStandIn(kTuring);
  TempFolder folder;
  ProgramCache programs = Value(ProgramCache::Create());
  Selector selector = OpenProducts();
  std::shared_ptr<float[]> src = OnDevice(Floats{1, 2, 3, 4, 0});
  std::shared_ptr<float[]> wei = OnDevice(Floats{5, 7, 6, 8});
  std::shared_ptr<float[]> dst = OnDevice(Floats(4));
  std::shared_ptr<float[]> workspace = OnDevice(Floats(1024, 99));
  std::vector<cuda::Tensor> tensors = {{"src", src.get()}, {"wei", wei.get()}, {"dst", dst.get()}};

  Selector OpenProducts() const {
    REQUIRE(WriteProductRegistry((folder / "products").c_str()));
    return Value(Selector::Create(Value(Registry::Open(folder / "products")), {.api = Api::kCuda}));
  }

  Plan PlanFor(std::string_view text, const Query& query = {}) const {
    const Problem problem = Value(Problem::Parse(text));
    Candidate best;
    REQUIRE(selector.Select(problem, {&best, 1}, query).ok());
    Plan plan;
    RequireOk(selector.Resolve(problem, best, &plan));
    return plan;
  }

  Launcher Prepared(const Query& query = {}) {
    return Value(Launcher::Prepare(PlanFor(kTransposed, query), &programs));
  }

  Floats Run(const Launcher& launcher) const {
    std::fill_n(dst.get(), 4, 0);
    RequireOk(launcher.Run(nullptr, tensors, workspace.get()));
    return {dst.get(), dst.get() + 4};
  }
};

TEST_CASE("A CUDA device is described as OpenCL describes it") {
  UseStandIn(kTuring);
  CHECK(Value(cuda::DescribeDevice(kHopper)) == DeviceInfo{"Stand-in Hopper", "NVIDIA Corporation",
                                                           "555.0.1", true, 132, 1024, 227 << 10,
                                                           uint64_t{2} << 30, 0, 90});
  CHECK(Value(cuda::DescribeDevice(kTuring)).max_local_bytes == 48 << 10);
  CheckError(cuda::DescribeDevice(2).status(), StatusCode::kDeviceError, "CUDA device 2");
  Value(cuda::LoadDriver())->set_context(nullptr);
  CheckError(ProgramCache::Create().status(), StatusCode::kInvalidArgument, "cudaSetDevice");
}

TEST_CASE_METHOD(Engine, "A CUDA launcher outlives its plan, its selector and its cache") {
  const Launcher launcher = Prepared();
  programs = Value(ProgramCache::Create());
  selector = OpenProducts();
  CHECK(Run(launcher) == kProduct);
  CHECK(Run(launcher) == kProduct);
}

TEST_CASE_METHOD(Engine, "A run only launches and fills, so that a graph can capture it") {
  const Launcher launcher = Prepared();
  Run(launcher);
  TakeRecord();
  CHECK(Run(launcher) == kProduct);
  CHECK(TakeRecord().calls == Calls{{"cuLaunchKernelEx", 3}, {"cuMemsetD8Async", 1}});
}

TEST_CASE_METHOD(Engine, "Constant weights are reordered by LoadWeights alone") {
  Launcher launcher = Prepared({.constant_weights = true});
  CheckError(launcher.Run(nullptr, tensors, workspace.get()), StatusCode::kInvalidArgument,
             "LoadWeights");
  RequireOk(launcher.LoadWeights(nullptr, {&tensors[1], 1}));
  std::ranges::copy(Floats{1, 0, 0, 1}, wei.get());
  CHECK(Run(launcher) == kProduct);
  RequireOk(launcher.LoadWeights(nullptr, tensors));
  CHECK(Run(launcher) == Floats{1, 2, 3, 4});
  TakeRecord();
  launcher = Prepared();
  CHECK(TakeRecord().calls["cuMemFree_v2"] == 1);
}

TEST_CASE_METHOD(Engine, "A pointer that could make a kernel fault is refused before any launch") {
  const Launcher launcher = Prepared();
  const auto check = [&](cuda::Tensor given, void* scratch, std::string_view cause) {
    tensors[0] = given;
    TakeRecord();
    CheckError(launcher.Run(nullptr, tensors, scratch), StatusCode::kInvalidArgument, cause);
    CHECK(TakeRecord().calls.empty());
  };
  check({"src", src.get() + 1}, workspace.get(), "must be a multiple of 16");
  check({"source", src.get()}, workspace.get(), "no pointer was given for src");
  check({"src", src.get(), 12}, workspace.get(), "src has 12 bytes, and the plan needs 16");
  check({"src", src.get()}, nullptr, "no pointer was given for the workspace");
  check({"src", src.get()}, workspace.get() + 2, "the pointer for the workspace");
}

TEST_CASE_METHOD(Engine, "A launcher runs in its own context, and leaves the caller's current") {
  const Launcher on_turing = Prepared();
  const cuda::Context other = UseStandIn(kHopper);
  programs = Value(ProgramCache::Create());
  const Launcher on_hopper = Prepared();
  CHECK(Run(on_turing) == kProduct);
  cuda::Context current = nullptr;
  Value(cuda::LoadDriver())->current_context(&current);
  CHECK(current == other);
  const auto run = [&] { return on_hopper.Run(nullptr, tensors, workspace.get()); };
  std::fill_n(dst.get(), 4, 0);
  RequireOk(std::async(std::launch::async, run).get());
  CHECK(Floats(dst.get(), dst.get() + 4) == kProduct);
}

TEST_CASE_METHOD(Engine, "Many plans compile each program once, and a folder keeps the binaries") {
  std::vector<Plan> plans;
  for (int rows = 2; rows < 10; ++rows) {
    plans.push_back(PlanFor(fmt::format("matmul --wtag=ba {}x2:2x2", rows)));
  }
  for (const int compilations : {2, 0}) {
    programs = Value(ProgramCache::Create(folder / "binaries"));
    TakeRecord();
    const std::vector<Launcher> launchers = Value(Launcher::PrepareAll(plans, &programs));
    Calls calls = TakeRecord().calls;
    CHECK(calls["cuLinkCreate_v2"] == compilations);
    CHECK(calls["cuModuleLoadData"] == 2);
    REQUIRE(launchers.size() == plans.size());
    CHECK(Run(launchers[0]) == kProduct);
  }
  plans[3] = Plan();
  CheckError(Launcher::PrepareAll(plans, &programs).status(), StatusCode::kInvalidArgument,
             "plan 3: the plan is empty");
}

TEST_CASE_METHOD(Engine, "A refused binary with no compiler behind it is a clear error") {
  const Plan plan = PlanFor("matmul 2x2:2x2");
  PlanAccess::Of(plan).steps[1].binary = "for another GPU";
  setenv("STAND_IN_WITHOUT_COMPILER", "1", 1);
  const Status status = Launcher::Prepare(plan, &programs).status();
  unsetenv("STAND_IN_WITHOUT_COMPILER");
  CheckError(status, StatusCode::kDeviceError,
             "refused the packed binary (loading failed: CUDA_ERROR_NO_BINARY");
  CheckError(status, StatusCode::kDeviceError, "creating a context to compile in failed");
}

TEST_CASE("A kernel that does not match its manifest is refused when it is prepared") {
  UseStandIn(kTuring);
  const auto [source, cause] = GENERATE(table<std::string, std::string>(
      {{"kernel void run(global float* a) {}", "it takes 1 arguments, and the plan has 2"},
       {"kernel void run(global float* a, long n) {}", "its argument 1 has 8 bytes"},
       {"kernel void other(global float* a, int n) {}", "finding it failed"},
       {"\n#error planted", "error: planted"}}));
  const Problem problem = Value(Problem::Parse("matmul 2x2:2x2"));
  const FamilySpec family = {
      .name = "odd",
      .operation = "matmul",
      .sources = {{"odd.cl", source}},
      .steps = {{.kernel = "run",
                 .sources = {"odd.cl"},
                 .global = {"1"},
                 .local = {"1"},
                 .arguments = {{"dst"}, {.expression = "n", .kind = PlanArgument::Kind::kInt}}}}};
  const std::vector<int64_t> no_values[1];
  const Selector selector =
      SelectorOfFamily(family, problem, no_values, {Value(cuda::DescribeDevice(kTuring))});
  ProgramCache programs = Value(ProgramCache::Create());
  CHECK_THAT(Launcher::Prepare(Value(FirstPlan(selector, problem)), &programs).status().message(),
             ContainsSubstring(cause));
}

TEST_CASE_METHOD(Engine, "The C interface prepares and runs a plan through CUDA") {
  planreg_cuda_description* description = nullptr;
  REQUIRE(planreg_cuda_describe_device(kTuring, &description, nullptr) == PLANREG_OK);
  planreg_selector_options options = PLANREG_SELECTOR_OPTIONS_INIT;
  options.device = planreg_cuda_description_device(description);
  options.allow_nearest_device = true;
  options.api = PLANREG_API_CUDA;
  options.compilers = planreg_cuda_find_compilers();
  planreg_registry* registry = nullptr;
  planreg_selector* chooser = nullptr;
  planreg_problem* problem = nullptr;
  planreg_selection* selection = nullptr;
  planreg_plan* plan = nullptr;
  planreg_cuda_cache* cache = nullptr;
  planreg_cuda_launcher* launcher = nullptr;
  planreg_query query = PLANREG_QUERY_INIT;
  query.constant_weights = true;
  planreg_registry_open((folder / "products").c_str(), &registry, nullptr);
  planreg_selector_create(&registry, 1, &options, &chooser, nullptr);
  planreg_problem_create(&problem, nullptr);
  planreg_problem_parse(problem, kTransposed, nullptr);
  planreg_selection_create(1, &selection, nullptr);
  REQUIRE(planreg_select(chooser, problem, &query, selection) == PLANREG_OK);
  planreg_plan_create(&plan, nullptr);
  planreg_cuda_cache_create(nullptr, &cache, nullptr);
  CHECK(planreg_cuda_prepare(plan, cache, &launcher, nullptr) == PLANREG_INVALID_ARGUMENT);
  planreg_resolve(chooser, problem, planreg_selection_candidate(selection, 0), plan, nullptr);
  REQUIRE(planreg_cuda_prepare(plan, cache, &launcher, nullptr) == PLANREG_OK);

  const planreg_cuda_tensor given[] = {{"src", src.get()}, {"wei", wei.get()}, {"dst", dst.get()}};
  CHECK(planreg_cuda_load_weights(launcher, nullptr, given, 3, nullptr) == PLANREG_OK);
  CHECK(planreg_cuda_run(launcher, nullptr, given, 3, workspace.get(), nullptr) == PLANREG_OK);
  CHECK(Floats(dst.get(), dst.get() + 4) == kProduct);
  CHECK(planreg_cuda_run(launcher, nullptr, nullptr, 3, nullptr, nullptr) ==
        PLANREG_INVALID_ARGUMENT);
  CHECK(planreg_cuda_run(nullptr, nullptr, given, 3, nullptr, nullptr) == PLANREG_INVALID_ARGUMENT);

  planreg_cuda_launcher_destroy(launcher);
  planreg_cuda_cache_destroy(cache);
  planreg_plan_destroy(plan);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
  planreg_selector_destroy(chooser);
  planreg_registry_destroy(registry);
  planreg_cuda_description_destroy(description);
}

}  // namespace
}  // namespace planreg::testing
