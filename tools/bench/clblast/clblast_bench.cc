// Times CLBlast's f32 matrix product for tools/bench/peers.py, and prints a JSON object a line.
#include "importer/backends/backends.h"
#include "importer/backends/opencl/backend.h"
#include "importer/tuner/device/devices.h"
#include "importer/tuner/device/timer.h"
#include "lib/opencl/handles.h"

// After the project's headers, which choose the OpenCL version.
#include <clblast.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace planreg {
namespace {

using Parameters = std::unordered_map<std::string, size_t>;

struct Product {
  std::string text;
  size_t batch, m, n, k;
  bool src_transposed, wei_transposed;
};

// CLBlast ships no parameters for recent cards, so the square tiles that suit them are tried too.
struct Setting {
  std::string_view name;
  size_t tile;  // 0 leaves CLBlast as it is shipped.
  size_t threads_per_side;
};
constexpr Setting kSettings[] = {{"shipped", 0, 0}, {"128x128", 128, 16}, {"64x64", 64, 8}};

Status CheckClblast(clblast::StatusCode code, std::string_view action) {
  if (code == clblast::StatusCode::kSuccess) return {};
  return internal::Invalid("{} failed with CLBlast status {}", action, static_cast<int>(code));
}

Result<Product> ParseProduct(const std::string& text) {
  Product product{text};
  char src[2] = {}, wei[2] = {};
  const int read = std::sscanf(text.c_str(), "%9zux%9zux%9zux%9zu:%1[NT]%1[NT]", &product.batch,
                               &product.m, &product.n, &product.k, src, wei);
  if (read != 6) return internal::Invalid("'{}' is not BATCHxMxNxK:ORDER, as in 1x8x8x8:NT", text);
  product.src_transposed = src[0] == 'T';
  product.wei_transposed = wei[0] == 'T';
  return product;
}

Status Apply(const Setting& setting, cl_device_id device) {
  if (setting.tile == 0) return {};
  const size_t side = setting.threads_per_side;
  const Parameters tiled = {
      {"GEMMK", 0},          {"KREG", 1},           {"KWG", 16},     {"KWI", 2},
      {"MWG", setting.tile}, {"NWG", setting.tile}, {"MDIMA", side}, {"MDIMC", side},
      {"NDIMB", side},       {"NDIMC", side},       {"SA", 1},       {"SB", 1},
      {"STRM", 1},           {"STRN", 1},           {"VWM", 4},      {"VWN", 4}};
  const auto set = [&](const std::string& kernel, const Parameters& parameters) {
    return CheckClblast(
        clblast::OverrideParameters(device, kernel, clblast::Precision::kSingle, parameters),
        "setting parameters");
  };
  PLANREG_TRY(set("Xgemm", tiled));
  return set("GemmRoutine", {{"XGEMM_MIN_INDIRECT_SIZE", 1}});
}

struct Times {
  double first_call_ns, time_ns;
};

Result<Times> TimeProduct(const Product& product, cl_command_queue queue, importer::Timer& timer) {
  const auto& [text, batch, m, n, k, src_transposed, wei_transposed] = product;
  constexpr auto kRows = clblast::Layout::kRowMajor;
  const auto src_order = src_transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo;
  const auto wei_order = wei_transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo;
  const size_t src_pitch = src_transposed ? m : k;
  const size_t wei_pitch = wei_transposed ? k : n;
  size_t scratch_bytes = 0;
  PLANREG_TRY(CheckClblast(
      clblast::GemmTempBufferSize<float>(kRows, src_order, wei_order, m, n, k, 0, src_pitch, 0,
                                         wei_pitch, 0, n, &queue, scratch_bytes),
      "sizing the scratch buffer"));
  const auto lend = [&](DataType contents, int ordinal, size_t bytes) -> Result<cl_mem> {
    PLANREG_ASSIGN(const importer::DeviceBuffer buffer, timer.Lend(contents, ordinal, bytes));
    return static_cast<cl_mem>(buffer.get());
  };
  PLANREG_ASSIGN(cl_mem src, lend(DataType::kF32, 0, batch * m * k * sizeof(float)));
  PLANREG_ASSIGN(cl_mem wei, lend(DataType::kF32, 1, batch * k * n * sizeof(float)));
  PLANREG_ASSIGN(cl_mem dst, lend(DataType::kNone, 0, batch * m * n * sizeof(float)));
  PLANREG_ASSIGN(cl_mem scratch, lend(DataType::kNone, 1, scratch_bytes));
  const auto multiply = [&, &p = product](cl_event* done) {
    return CheckClblast(
        p.batch == 1
            ? clblast::Gemm(kRows, src_order, wei_order, p.m, p.n, p.k, 1.0F, src, 0, src_pitch,
                            wei, 0, wei_pitch, 0.0F, dst, 0, p.n, &queue, done, scratch)
            : clblast::GemmStridedBatched(kRows, src_order, wei_order, p.m, p.n, p.k, 1.0F, src, 0,
                                          src_pitch, p.m * p.k, wei, 0, wei_pitch, p.k * p.n, 0.0F,
                                          dst, 0, p.n, p.m * p.n, p.batch, &queue, done),
        "multiplying");
  };
  const auto wall_clock_ns = [&]() -> Result<double> {
    PLANREG_TRY(opencl::Check(clFinish(queue), "running"));
    const auto start = std::chrono::steady_clock::now();
    PLANREG_TRY(multiply(nullptr));
    PLANREG_TRY(opencl::Check(clFinish(queue), "running"));
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
        .count();
  };

  constexpr double kBatchNs = 1e6;
  constexpr double kHostNsPerCall = 300e3;
  constexpr int kBatches = 2;
  PLANREG_ASSIGN(const double first_call_ns, wall_clock_ns());
  PLANREG_ASSIGN(double best_ns, wall_clock_ns());
  const int repeats = static_cast<int>(std::clamp(kBatchNs / best_ns, 1.0, 16.0));
  const auto run = [&](importer::DeviceEvent* done) {
    cl_event event = nullptr;
    Status status = multiply(done ? &event : nullptr);
    if (done) *done = opencl::Owned<cl_event>(event);
    return status;
  };
  for (int i = 0; i < kBatches; ++i) {
    PLANREG_ASSIGN(const double time_ns, timer.TimeBatch(run, repeats, kHostNsPerCall * repeats));
    best_ns = std::min(best_ns, time_ns);
  }
  return Times{first_call_ns, best_ns};
}

Status Run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || arguments[0] != "--device") {
    return internal::Invalid("usage: clblast_bench --device NAME BATCHxMxNxK:ORDER...");
  }
  std::vector<Product> products;
  for (const std::string& text : std::span(arguments).subspan(2)) {
    PLANREG_ASSIGN(products.emplace_back(), ParseProduct(text));
  }
  PLANREG_ASSIGN(const importer::Backend* backend, importer::FindBackend("opencl"));
  PLANREG_ASSIGN(const importer::Device device, importer::ChooseDevice(*backend, arguments[1]));
  PLANREG_ASSIGN(const auto queue, backend->open_queue(device, ""));
  PLANREG_ASSIGN(importer::Timer timer, importer::Timer::Create(queue.get()));
  for (const Setting& setting : kSettings) {
    PLANREG_TRY(Apply(setting, importer::OpenClDevices()[device.number]));
    for (const Product& product : products) {
      const Result<Times> times = TimeProduct(product, importer::OpenClQueueOf(queue.get()), timer);
      if (!times.ok()) {
        fmt::print(stderr, "{}, {}: {}\n", product.text, setting.name, times.status().message());
        continue;
      }
      fmt::print(R"({{"product": "{}", "setting": "{}", "time_ns": {:.0f})", product.text,
                 setting.name, times->time_ns);
      if (setting.tile == 0) fmt::print(R"(, "first_call_ns": {:.0f})", times->first_call_ns);
      fmt::print("}}\n");
    }
  }
  return CheckClblast(clblast::ClearCache(), "releasing programs");
}

}  // namespace
}  // namespace planreg

int main(int argc, char** argv) {
  const planreg::Status status = planreg::Run({argv + 1, argv + argc});
  if (status.ok()) return 0;
  fmt::print(stderr, "clblast_bench: {}\n", status.message());
  return 2;
}
