// Families in CUDA C++. NVRTC compiles them, and the stand-in records their launches.
#include <cstring>

#include "importer/tuner/manifests/definition.h"
#include "lib/cuda/nvidia_opencl.h"
#include "tests/lib/cuda/support.h"

namespace planreg::testing {
namespace {

constexpr char kMapsSource[] = R"(
struct alignas(64) Map { long long words[16]; };
extern "C" __global__ void maps(const __grid_constant__ Map rows, const __grid_constant__ Map windows,
                                float* dst, long long count, float half) {}
)";

constexpr char kMapsManifest[] = R"(
name = "maps"
api = "cuda"
operation = "conv"

[tensor_maps.rows]
sizes = ["ic", "oc"]
strides_bytes = ["ic * wei_size"]
box = [16, 8]
swizzle_bytes = 64

[tensor_maps.edge]
like = "rows"
box = [16, "oc % 8"]

[tensor_maps.windows]
sizes = ["ic", "iw", "ih", "mb"]
strides_bytes = ["4 * ic", "4 * ic * iw", "4 * ic * iw * ih"]
box = [32, 64]
lower_corner = ["-pw", "-ph"]
upper_corner = [-2, -2]
l2_promotion_bytes = 256
rounds_to_tf32 = "src_size == 4"

[[steps]]
kernel = "maps"
sources = ["maps.cu"]
global = ["mb * 128", 3]
local = [128, 1]
cluster = [2, 3]
shared_bytes = "1024 * oc"
dependent_launch = "oc < 100"
args = [
  "map rows of wei if oc % 8 == 0", "map edge of wei if oc % 8 != 0", "map windows of src",
  "dst", "long -dst_elements", "float 0.5",
]
)";

Result<FamilySpec> LoadMaps(std::string_view from = "", std::string_view to = "") {
  const TempFolder folder;
  std::string manifest = kMapsManifest;
  folder.Write("family.toml", manifest.replace(manifest.find(from), from.size(), to));
  folder.Write("maps.cu", kMapsSource);
  PLANREG_ASSIGN(const auto families, importer::LoadFamily(folder.path()));
  return families[0].spec;
}

Problem ConvOf(std::string_view sizes) {
  return Value(Problem::Parse(fmt::format("conv --dir=FWD_I {}ih8kh3ph1", sizes)));
}

Selector MapsSelector(const FamilySpec& family, Api api = Api::kCuda) {
  const std::vector<int64_t> no_values[1];
  return SelectorOfFamily(family, ConvOf("mb2ic16oc8"), no_values,
                          {.device = Value(cuda::DescribeDevice(kHopper)), .api = api});
}

template <typename T>
T ArgumentOf(const RecordedLaunch& launch, size_t index) {
  T value;
  REQUIRE(launch.arguments.at(index).size() >= sizeof value);
  std::memcpy(&value, launch.arguments[index].data(), sizeof value);
  return value;
}

TEST_CASE("A manifest's shared memory, cluster, tensor maps and dependent launch reach the driver",
          "[toolkit]") {
  UseStandIn(kHopper);
  if (!HasNvrtc()) return;
  const Selector selector = MapsSelector(Value(LoadMaps()));
  cuda::ProgramCache programs = Value(cuda::ProgramCache::Create());
  const auto memory = OnDevice(std::vector<float>(16));
  const cuda::Tensor tensors[] = {{"src", &memory[0]}, {"wei", &memory[4]}, {"dst", &memory[8]}};
  const auto launch = [&](std::string_view sizes) {
    const Plan plan = Value(FirstPlan(selector, ConvOf(sizes)));
    RequireOk(Value(cuda::Launcher::Prepare(plan, &programs)).Run(nullptr, tensors));
    return TakeRecord().last_launch;
  };

  const RecordedLaunch first = launch("mb4ic16oc67");
  CHECK(first.config.grid == std::array<uint32_t, 3>{4, 3, 1});
  CHECK(first.config.block == std::array<uint32_t, 3>{128, 1, 1});
  CHECK(first.config.shared_bytes == 67 * 1024);
  REQUIRE(first.attributes.size() == 2);
  CHECK(first.attributes[0].value == std::array<uint32_t, 16>{2, 3, 1});
  CHECK(first.attributes[1].id == cuda::LaunchAttribute::Id::kDependent);
  const auto edge = ArgumentOf<RecordedTensorMap>(first, 0);
  CHECK(edge.address == reinterpret_cast<cuda::Address>(&memory[4]));
  CHECK(std::tuple(edge.type, edge.rank, edge.swizzle, edge.promotion) == std::tuple(2, 2, 2, 2));
  CHECK(std::tuple(edge.sizes[1], edge.first_stride, edge.box[1]) == std::tuple(67, 64, 3));
  CHECK(edge.flags == ~(uint64_t{1} << 21));
  const auto windows = ArgumentOf<RecordedTensorMap>(first, 1);
  CHECK(windows.address == reinterpret_cast<cuda::Address>(&memory[0]));
  CHECK(std::tuple(windows.rank, windows.promotion, windows.box[1]) == std::tuple(4, 3, 64));
  CHECK(windows.type == 11);
  CHECK(std::tuple(windows.lower_corner, windows.upper_corner) == std::tuple(-1, -2));
  CHECK(ArgumentOf<float*>(first, 2) == &memory[8]);
  CHECK(ArgumentOf<int64_t>(first, 3) == -4 * 67 * 64);
  CHECK(ArgumentOf<float>(first, 4) == 0.5F);

  const RecordedLaunch second = launch("mb64ic16oc128");
  CHECK(second.attributes.size() == 1);
  CHECK(ArgumentOf<RecordedTensorMap>(second, 0).box[1] == 8);
  CHECK(ArgumentOf<RecordedTensorMap>(second, 1).flags == UINT64_MAX);
}

TEST_CASE("A family in CUDA C++ is offered only to callers that can launch it") {
  UseStandIn(kHopper);
  const FamilySpec family = Value(LoadMaps());
  CHECK(Value(FirstPlan(MapsSelector(family), ConvOf("mb2ic16oc8"))).steps()[0].api == Api::kCuda);
  CheckError(FirstPlan(MapsSelector(family, Api::kOpenCl), ConvOf("mb2ic16oc8")).status(),
             StatusCode::kNothingFits, "launch through CUDA");
  CheckError(FirstPlan(MapsSelector(family), ConvOf("mb2ic16oc228")).status(),
             StatusCode::kNothingFits, "max_shared_bytes");
  const FamilySpec tall = Value(LoadMaps(R"("mb * 128", 3])", R"(256, "3 * mb"])"));
  CheckError(FirstPlan(MapsSelector(tall), ConvOf("mb21846ic16oc8")).status(),
             StatusCode::kNothingFits, "65535");
  const std::vector<int64_t> no_values[1];
  const Selector without_nvrtc = SelectorOfFamily(family, ConvOf("mb2ic16oc8"), no_values,
                                                  {.device = Value(cuda::DescribeDevice(kHopper)),
                                                   .api = Api::kCuda,
                                                   .compilers = {.cuda_cpp = false}});
  CheckError(FirstPlan(without_nvrtc, ConvOf("mb2ic16oc8")).status(), StatusCode::kNothingFits,
             "there is no compiler");
}

TEST_CASE("A launch that the hardware would refuse, or that would fault, does not resolve") {
  UseStandIn(kHopper);
  const auto check = [](const FamilySpec& family, std::string_view sizes, std::string_view cause) {
    CheckError(FirstPlan(MapsSelector(family), ConvOf(sizes)).status(),
               StatusCode::kInvalidArgument, cause);
  };
  check(Value(LoadMaps()), "mb3ic16oc8", "3 work-groups do not make clusters of 2");
  check(Value(LoadMaps()), "mb2ic5oc8", "rows: a stride of 20 bytes is no multiple of 16");
  check(Value(LoadMaps("cluster = [2", "cluster = [4")), "mb4ic16oc8", "at most 8 work-groups");
  check(Value(LoadMaps("\"mb\"]", "\"mb + 1\"]")), "mb2ic16oc8",
        "spans 12288 bytes of a buffer that has 8192");
  check(Value(LoadMaps("[16, 8]", "[16, 300]")), "mb2ic16oc8", "the box is 300");
}

TEST_CASE("Mistakes in the CUDA part of a manifest are named") {
  const auto [from, to, cause] = GENERATE(table<std::string, std::string, std::string>(
      {{"\"cuda\"", "\"metal\"", "expected opencl or cuda"},
       {"\"cuda\"", "\"opencl\"", "need api = \"cuda\""},
       {"like = \"rows\"", "like = \"lines\"", "`like` must name a tensor map"},
       {"map edge", "map rim", "unknown tensor map 'rim'"},
       {"windows of src", "windows of source", "unknown buffer 'source'"},
       {"[16, 8]", "[16]", "tensor map 'rows' needs"},
       {"[2, 3]", "[1, 1, 1, 1]", "more than 3 sizes"}}));
  CHECK_THAT(LoadMaps(from, to).status().message(), ContainsSubstring(cause));
}

TEST_CASE("NVRTC's log reaches the caller", "[toolkit]") {
  UseStandIn(kHopper);
  if (!HasNvrtc()) return;
  FamilySpec family = Value(LoadMaps());
  family.sources[0].text += "\nint broken = missing;";
  const Selector selector = MapsSelector(family);
  cuda::ProgramCache programs = Value(cuda::ProgramCache::Create());
  CheckError(
      cuda::Launcher::Prepare(Value(FirstPlan(selector, ConvOf("mb2ic16oc8"))), &programs).status(),
      StatusCode::kDeviceError, "maps.cu(6)");
}

TEST_CASE("OpenCL's registers for a grid become what CUDA has, and no other is guessed") {
  CHECK(Value(cuda::AdaptPtxToCuda("a %envreg3; b %envreg6,%envreg8;")) ==
        "a 0; b %nctaid.x,%nctaid.z;");
  CheckError(cuda::AdaptPtxToCuda("%envreg31;").status(), StatusCode::kUnsupported, "%envreg31,");
}

}  // namespace
}  // namespace planreg::testing
