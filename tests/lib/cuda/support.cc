#include "tests/lib/cuda/support.h"

#include <dlfcn.h>

#include <algorithm>

#include "planreg/writer.h"

namespace planreg::testing {

DriverRecord TakeRecord() {
  void* take = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "TakeDriverRecord");
  INFO("these tests need the stand-in in LD_LIBRARY_PATH, which ctest sets");
  REQUIRE(take);
  DriverRecord record;
  reinterpret_cast<decltype(&TakeDriverRecord)>(take)(&record);
  return record;
}

cuda::Context UseStandIn(int device) {
  TakeRecord();
  const cuda::Driver* driver = Value(cuda::LoadDriver());
  cuda::Context context = nullptr;
  driver->retain_primary_context(&context, device);
  driver->set_context(context);
  return context;
}

bool HasNvrtc() {
  const bool has = cuda::FindCompilers().cuda_cpp;
  if (!has) ReportSkip("there is no CUDA toolkit, or no NVRTC in it");
  return has;
}

std::shared_ptr<float[]> OnDevice(std::span<const float> values) {
  const cuda::Driver* driver = Value(cuda::LoadDriver());
  cuda::Address address = 0;
  REQUIRE(driver->allocate(&address, values.size_bytes()) == 0);
  auto* memory = reinterpret_cast<float*>(address);  // NOLINT(performance-no-int-to-ptr)
  std::copy(values.begin(), values.end(), memory);
  return {memory, [driver, address](float*) { driver->free(address); }};
}

Selector SelectorOfFamily(const FamilySpec& family, const Problem& like,
                          std::span<const std::vector<int64_t>> descriptors,
                          SelectorOptions options) {
  Writer writer;
  RequireOk(writer.AddDevice(options.device));
  Value(writer.AddFamily(family));
  for (const std::vector<int64_t>& values : descriptors) {
    Value(writer.AddDescriptor(options.device.name, like, family.name, values));
  }
  options.cache_bytes = 0;
  return Value(Selector::Create(Value(writer.ToRegistry()), options));
}

Result<Plan> FirstPlan(const Selector& selector, const Problem& problem) {
  const Query query = {.scope = Scope::kEnumerated};
  Candidate pick;
  if (!selector.Select(problem, {&pick, 1}, query).ok()) {
    return Status(StatusCode::kNothingFits, selector.Explain(problem, query).reason);
  }
  Plan plan;
  PLANREG_TRY(selector.Resolve(problem, pick, &plan));
  return plan;
}

}  // namespace planreg::testing
