#include <future>

#include "importer/backends/opencl/backend.h"
#include "lib/opencl/handles.h"
#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/lib/c/allocation_hooks.h"
#include "tests/lib/c/product_registry.h"
#include "tests/lib/opencl/driver_spy.h"
#include "tests/support/backend.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

using opencl::Launcher;
using opencl::Owned;
using opencl::ProgramCache;
using Floats = std::vector<float>;
using Tensors = std::vector<opencl::Tensor>;

// src is {1 2; 3 4}. The weights are {5 6; 7 8}, and lie transposed.
constexpr char kTransposed[] = "matmul --wtag=ba 2x2:2x2";
constexpr char kWithoutReorder[] = "matmul 2x2:2x2";
const Floats kProduct = {19, 22, 43, 50};
const Floats kIdentity = {1, 0, 0, 1};

struct Engine {
  DriverSpy& spy = StartSpying();
  TempFolder folder;
  cl_device_id device = importer::OpenClDevices()[Value(FindTestDevice()).number];
  Owned<cl_context> context = NewContext();
  Owned<cl_command_queue> queue =
      Value(opencl::Create("", clCreateCommandQueue, context.get(), device, 0));
  ProgramCache programs{context.get(), device};
  Selector selector = OpenProducts();
  Owned<cl_mem> src = Buffer({1, 2, 3, 4});
  Owned<cl_mem> wei = Buffer({5, 7, 6, 8});
  Owned<cl_mem> dst = Buffer(Floats(4));
  Tensors tensors = {{"src", src.get()}, {"wei", wei.get()}, {"dst", dst.get()}};

  Owned<cl_context> NewContext() const {
    return Value(opencl::Create("", clCreateContext, nullptr, 1, &device, nullptr, nullptr));
  }

  Selector OpenProducts() const {
    REQUIRE(WriteProductRegistry((folder / "products").c_str()));
    return Value(Selector::Create(Value(Registry::Open(folder / "products"))));
  }

  Owned<cl_mem> Buffer(Floats values, cl_mem_flags flags = 0, cl_context owner = nullptr) const {
    return Value(opencl::Create("", clCreateBuffer, owner ? owner : context.get(),
                                flags | CL_MEM_COPY_HOST_PTR, 4 * values.size(), values.data()));
  }

  Floats Read(cl_mem buffer) const {
    Floats values(4);
    REQUIRE(clEnqueueReadBuffer(queue.get(), buffer, CL_TRUE, 0, 16, values.data(), 0, nullptr,
                                nullptr) == CL_SUCCESS);
    return values;
  }

  void Write(cl_mem buffer, const Floats& values) const {
    REQUIRE(clEnqueueWriteBuffer(queue.get(), buffer, CL_TRUE, 0, 16, values.data(), 0, nullptr,
                                 nullptr) == CL_SUCCESS);
  }

  Plan PlanFor(std::string_view text, const Query& query = {}) const {
    const Problem problem = Value(Problem::Parse(text));
    Candidate best;
    REQUIRE(selector.Select(problem, {&best, 1}, query).ok());
    Plan plan;
    RequireOk(selector.Resolve(problem, best, &plan));
    return plan;
  }

  Launcher Bound(const Query& query = {}) {
    Launcher launcher = Value(Launcher::Prepare(PlanFor(kTransposed, query), &programs));
    RequireOk(launcher.Bind(tensors));
    return launcher;
  }

  Floats Run(Launcher& launcher) const {
    RequireOk(launcher.Run(queue.get()));
    return Read(dst.get());
  }

  // What a new process would do with the folder's binaries. The plan has one program.
  void RunWithBinaries() {
    spy.compiled = spy.loaded = 0;
    ProgramCache cache(context.get(), device, folder / "binaries");
    Launcher launcher = Value(Launcher::Prepare(PlanFor(kWithoutReorder), &cache));
    RequireOk(launcher.Bind(tensors));
    Write(dst.get(), Floats(4));
    CHECK(Run(launcher) == Floats{17, 23, 39, 53});
  }
};

TEST_CASE_METHOD(Engine, "A launcher outlives its plan, its cache and the caller's references") {
  Launcher launcher = Bound();
  programs = ProgramCache(context.get(), device);
  selector = OpenProducts();
  src.reset();
  wei.reset();
  CHECK(Run(launcher) == kProduct);
  CHECK(Run(launcher) == kProduct);

  cl_event done = nullptr;
  RequireOk(launcher.Run(queue.get(), &done));
  CHECK(clWaitForEvents(1, &done) == CL_SUCCESS);
  clReleaseEvent(done);
}

TEST_CASE_METHOD(Engine, "Running and rebinding allocate nothing on the host or the device") {
  Launcher launcher = Bound({.constant_weights = true});
  const int buffers = spy.buffers;
  const long before = AllocationCount() - spy.allocations;
  bool all_ok = true;
  for (int i = 0; i < 20; ++i) {
    all_ok &= launcher.Run(queue.get()).ok() && launcher.Rebind(tensors).ok();
  }
  const long after = AllocationCount() - spy.allocations;
  CHECK(all_ok);
  CHECK(after == before);
  CHECK(spy.buffers == buffers);
  CHECK(Read(dst.get()) == kProduct);
}

TEST_CASE_METHOD(Engine, "Constant weights are reordered only when they may have changed") {
  Launcher launcher = Bound({.constant_weights = true});
  CHECK(Run(launcher) == kProduct);
  CHECK(spy.launches.exchange(0) == 3);
  Write(wei.get(), kIdentity);
  CHECK(Run(launcher) == kProduct);
  CHECK(spy.launches.exchange(0) == 2);

  RequireOk(launcher.Rebind(Tensors{{"src", Buffer(kIdentity).get()}}));
  CHECK(Run(launcher) == Floats{5, 6, 7, 8});
  CHECK(spy.launches.exchange(0) == 2);

  RequireOk(launcher.Rebind(Tensors{{"src", src.get()}}));
  SECTION("on request") { RequireOk(launcher.LoadWeights(queue.get())); }
  SECTION("after binding") { RequireOk(launcher.Bind(tensors)); }
  SECTION("after rebinding them") { RequireOk(launcher.Rebind(Tensors{{"wei", wei.get()}})); }
  SECTION("after loading them failed") {
    spy.refuses_launches = true;
    CHECK_FALSE(launcher.LoadWeights(queue.get()).ok());
    spy.refuses_launches = false;
  }
  CHECK(Run(launcher) == Floats{1, 2, 3, 4});
  CHECK(spy.launches == 3);
}

TEST_CASE_METHOD(Engine, "Other weights are reordered in every run") {
  Launcher launcher = Bound();
  CHECK(Run(launcher) == kProduct);
  Write(wei.get(), kIdentity);
  CHECK(Run(launcher) == Floats{1, 2, 3, 4});
}

TEST_CASE_METHOD(Engine, "Unfit buffers are refused, and nothing runs until they are replaced") {
  const Plan plan = PlanFor(kTransposed);
  Launcher launcher = Value(Launcher::Prepare(plan, &programs));
  const auto check_refused = [&](const Status& status, std::string_view message) {
    CheckError(status, StatusCode::kInvalidArgument, message);
    CheckError(launcher.Run(queue.get()), StatusCode::kInvalidArgument, "call Bind first");
    RequireOk(launcher.Bind(tensors));
  };
  const auto check_tensor = [&](size_t index, cl_mem buffer, std::string_view message) {
    Tensors changed = tensors;
    changed[index].buffer = buffer;
    check_refused(launcher.Bind(changed), message);
    check_refused(launcher.Rebind({&changed[index], 1}), message);
  };
  check_refused(launcher.Rebind(tensors), "call Bind first");
  check_refused(launcher.Bind({tensors.data(), 2}), "no buffer was given for dst");
  check_refused(launcher.Rebind(Tensors{{"sums", src.get()}}), "the plan has no tensor sums");
  check_tensor(1, nullptr, "no buffer was given for wei");
  check_tensor(2, Buffer(Floats(3)).get(), "dst has 12 bytes, and the plan needs 16");
  check_tensor(2, Buffer(Floats(4), CL_MEM_READ_ONLY).get(), "dst is read-only");
  check_tensor(0, Buffer(Floats(4), CL_MEM_WRITE_ONLY).get(), "src is write-only");
  check_tensor(0, Buffer(Floats(4), 0, NewContext().get()).get(), "another context");
  const size_t floats = plan.workspace_bytes() / 4;
  check_refused(launcher.Bind(tensors, Buffer(Floats(floats - 1)).get()), "the workspace has");
  CHECK(spy.launches == 0);

  RequireOk(launcher.Bind(tensors, Buffer(Floats(floats, 99)).get()));
  CHECK(Run(launcher) == kProduct);
}

TEST_CASE_METHOD(Engine, "Steps run one at a time, and only on a queue that keeps their order") {
  Launcher launcher = Bound();
  for (size_t step = 0; step < 4; ++step) RequireOk(launcher.RunStep(step, queue.get()));
  CHECK(Read(dst.get()) == kProduct);
  CheckError(launcher.RunStep(4, queue.get()), StatusCode::kInvalidArgument, "no step 4");
  const auto unordered = Value(opencl::Create("", clCreateCommandQueue, context.get(), device,
                                              CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
  CheckError(launcher.Run(unordered.get()), StatusCode::kInvalidArgument, "in-order queue");
}

TEST_CASE_METHOD(Engine, "A failure names its kernel, and a ban gives the next best") {
  const Status broken =
      Launcher::Prepare(PlanFor(kTransposed, {.kernel = "product_t3"}), &programs).status();
  CheckError(broken, StatusCode::kDeviceError, "add_product: compiling failed");
  CheckError(broken, StatusCode::kDeviceError, "three is too many");

  spy.refuses_launches = true;
  CheckError(Bound().Run(queue.get()), StatusCode::kDeviceError,
             "launching copy failed: CL_OUT_OF_RESOURCES");
  spy.refuses_launches = false;
  const Ban ban = {"product_t1"};
  CHECK(PlanFor(kTransposed, {.bans = {&ban, 1}}).kernel() == "product_t2");
  Launcher next = Bound({.bans = {&ban, 1}});
  CHECK(Run(next) == kProduct);
}

TEST_CASE_METHOD(Engine, "Plans that cannot be launched are refused") {
  CheckError(Launcher::Prepare(Plan(), &programs).status(), StatusCode::kInvalidArgument, "empty");
  CheckError(Launcher::Prepare(PlanFor(kTransposed), nullptr).status(),
             StatusCode::kInvalidArgument, "no program cache");
  Writer writer;
  RequireOk(writer.AddDevice({.name = "Card"}));
  RequireOk(writer.AddKernel("Card", {.name = "cuda_kernel"}));
  RequireOk(writer.AddTiming("Card", "cuda_kernel", Value(Problem::Parse(kTransposed)), {100}));
  RequireOk(writer.Publish(folder / "external"));
  selector = Value(Selector::Create(Value(Registry::Open(folder / "external"))));
  CheckError(Launcher::Prepare(PlanFor(kTransposed), &programs).status(), StatusCode::kUnsupported,
             "cuda_kernel");
}

TEST_CASE_METHOD(Engine, "Each program is compiled once, whatever the shapes and threads") {
  std::vector<std::future<bool>> prepared;
  for (int m = 2; m < 6; ++m) {
    prepared.push_back(std::async(
        std::launch::async, [this, plan = PlanFor(fmt::format("matmul --wtag=ba {}x3:3x4", m))] {
          return Launcher::Prepare(plan, &programs).ok();
        }));
  }
  for (std::future<bool>& ok : prepared) CHECK(ok.get());
  CHECK(spy.compiled == 2);
}

TEST_CASE_METHOD(Engine, "A stored binary is used only if it is whole and from this driver") {
  RunWithBinaries();
  CHECK((spy.compiled == 1 && spy.loaded == 0));
  RunWithBinaries();
  CHECK((spy.compiled == 0 && spy.loaded == 1));

  const std::filesystem::path file = *std::filesystem::directory_iterator(folder / "binaries");
  const std::string whole = ReadFile(file);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {flipped, whole.substr(0, whole.size() / 2), std::string()}) {
    folder.Write(file.string(), damaged);
    RunWithBinaries();
    CHECK((spy.compiled == 1 && spy.loaded == 0));
  }
  RunWithBinaries();
  CHECK((spy.compiled == 0 && spy.loaded == 1));

  spy.driver_version = "a newer driver";
  CHECK(Value(opencl::DescribeDevice(device)).driver == "a newer driver");
  RunWithBinaries();
  CHECK((spy.compiled == 1 && spy.loaded == 0));
  spy.refuses_binaries = true;
  RunWithBinaries();
  CHECK((spy.compiled == 1 && spy.loaded == 1));
}

TEST_CASE_METHOD(Engine, "Binaries are kept in a context of several devices") {
  spy.has_second_device = true;
  RunWithBinaries();
  RunWithBinaries();
  CHECK((spy.compiled == 0 && spy.loaded == 1));
}

TEST_CASE_METHOD(Engine, "A kernel's own limit on work-groups is met in preparing it") {
  spy.kernel_threads = 1;
  const Plan plan = PlanFor(kWithoutReorder, {.kernel = "product_t2"});
  CheckError(Launcher::Prepare(plan, &programs).status(), StatusCode::kDeviceError,
             "and the driver allows it 1");
}

TEST_CASE_METHOD(Engine, "A workspace serves a driver that wants sub-buffers far apart") {
  spy.sub_buffer_alignment = 4096;
  REQUIRE(PlanFor(kTransposed).workspace_bytes() > 1024);
  Launcher launcher = Bound();
  CHECK(Run(launcher) == kProduct);
}

TEST_CASE_METHOD(Engine, "A folder for binaries that cannot be written costs only time") {
  folder.Write("binaries", "a file is in the way");
  RunWithBinaries();
  CHECK(ReadFile(folder / "binaries") == "a file is in the way");
}

}  // namespace
}  // namespace planreg::testing
