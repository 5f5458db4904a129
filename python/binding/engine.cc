#include "python/binding/engine.h"

#include <algorithm>
#include <thread>

#include "lib/cuda/driver.h"
#include "lib/cuda/shared_library.h"

namespace planreg::python {
namespace {

constexpr size_t kFirstCandidates = 4;  // Nearly every choice is among these.
constexpr size_t kMostCandidates = 64;
constexpr size_t kMostSizes = 256;  // That a layer remembers.
// A model is no more exact than this, so a smaller gain is not worth a compilation.
constexpr double kLeastGain = 1.05;
// A kernel stands in for a better one only if it loses less than a call into Python would.
constexpr double kMostLossNs = 200e3;

// Null for a blocked layout, which no tensor of strides can have.
std::optional<std::string> WeightAxes(const Plan& plan) {
  const PlanBuffer& weights = *std::ranges::find(plan.buffers(), "wei", &PlanBuffer::name);
  const std::string tag = weights.layout.ToString();
  std::string axes;
  for (const char letter : tag) {
    if (letter < 'a') return std::nullopt;
    for (int axis = 0; axis < weights.rank; ++axis) {
      const char name = static_cast<char>('a' + axis);
      const bool is_meant = letter == 'x' ? tag.find(name) == std::string::npos : letter == name;
      if (is_meant && weights.dims[axis] > 1) axes += name;
    }
  }
  return axes;
}

// Equal for plans that need the same programs.
std::string ProgramsOf(const Plan& plan) {
  std::string text(plan.family());
  for (const PlanStep& step : plan.steps()) text.append(step.kernel).append(step.BuildOptions());
  return text;
}

bool HasEnded(const std::shared_future<Status>& compilation) {
  return compilation.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// Otherwise, loading a program here could spoil a graph that another thread is capturing.
void IgnoreCaptures() {
  const Result<void*> driver = cuda::OpenLibrary("libcuda.so.1");
  int (*exchange)(int* mode) = nullptr;
  int relaxed = 2;
  if (driver.ok() &&
      cuda::FindFunction(*driver, "cuThreadExchangeStreamCaptureMode", &exchange).ok()) {
    exchange(&relaxed);
  }
}

}  // namespace

Result<std::shared_ptr<Engine>> Engine::Create(std::span<const Registry> layers, int ordinal,
                                               bool price_launches, std::string cache_folder) {
  PLANREG_ASSIGN(const DeviceInfo device, cuda::DescribeDevice(ordinal));
  PLANREG_ASSIGN(Selector selector,
                 Selector::Create(layers, {.device = device,
                                           .allow_nearest_device = true,
                                           .price_launches = price_launches,
                                           .operations = {"conv", "deconv", "matmul"},
                                           .api = Api::kCuda,
                                           .compilers = cuda::FindCompilers()}));
  PLANREG_ASSIGN(const cuda::Driver* driver, cuda::LoadDriver());
  int handle = 0;
  cuda::Context context = nullptr;
  PLANREG_TRY(driver->Check(driver->device_at(&handle, ordinal), "finding the device"));
  PLANREG_TRY(driver->Check(driver->retain_primary_context(&context, handle), "starting CUDA"));
  const cuda::ContextScope scope(*driver, context);
  PLANREG_ASSIGN(cuda::ProgramCache programs, cuda::ProgramCache::Create(std::move(cache_folder)));
  return std::make_shared<Engine>(std::move(selector), std::move(programs));
}

Engine::Engine(Selector selector, cuda::ProgramCache programs)
    : selector_(std::move(selector)),
      programs_(std::move(programs)),
      cores_(std::max(1U, std::thread::hardware_concurrency())) {}

Result<Estimate> Engine::Assess(const Problem& problem) const {
  Candidate best;
  if (const Selection found = selector_.Select(problem, {&best, 1}); !found.ok()) {
    return Status(found.code, selector_.Explain(problem).reason);
  }
  Plan plan;
  PLANREG_TRY(selector_.Resolve(problem, best, &plan));
  return Estimate{std::string(best.kernel), best.time_ns, plan.steps().size(),
                  problem.traits().wei_layout.is_any() ? WeightAxes(plan) : ""};
}

Choice Engine::Choose(const Problem& problem, std::string_view weight_axes, bool wants_best) {
  const std::lock_guard lock(mutex_);
  Choice choice = {.obstacle = "no kernel fits these sizes"};
  Candidate candidates[kMostCandidates];
  size_t count = selector_.Select(problem, {candidates, kFirstCandidates}).count;
  std::optional<Plan> wanted;  // The best plan, if it is not compiled yet.
  double wanted_ns = 0;
  Plan plan;
  for (size_t i = 0; i < count; ++i) {
    const Candidate candidate = candidates[i];
    if (wanted && candidate.time_ns > wanted_ns + kMostLossNs) break;
    const bool suits = selector_.Resolve(problem, candidate, &plan).ok() &&
                       (!problem.traits().wei_layout.is_any() || WeightAxes(plan) == weight_axes);
    const auto known = suits ? compilations_.find(ProgramsOf(plan)) : compilations_.end();
    if (known != compilations_.end() && HasEnded(known->second)) {
      const Status& compiled = known->second.get();
      auto launcher = compiled.ok() ? cuda::Launcher::Prepare(plan, &programs_) : compiled;
      if (launcher.ok()) {
        choice = {.kernel = std::string(candidate.kernel),
                  .launcher = *std::move(launcher),
                  .workspace_bytes = plan.workspace_bytes()};
        if (!wants_best && candidate.time_ns < kLeastGain * wanted_ns) wanted.reset();
        break;
      }
      choice.obstacle = launcher.status().message();
    } else if (suits && !wanted) {
      wanted = std::exchange(plan, {});
      wanted_ns = candidate.time_ns;
    }
    if (i + 1 == kFirstCandidates) count = selector_.Select(problem, candidates).count;
  }
  if (wanted) {
    if (!choice.launcher) choice.obstacle = fmt::format("{} is being compiled", wanted->kernel());
    choice.awaited = Compile(*std::move(wanted));
  }
  return choice;
}

std::shared_future<Status> Engine::Compile(Plan plan) {
  std::shared_future<Status>& compilation = compilations_[ProgramsOf(plan)];
  if (compilation.valid()) return compilation;
  std::mutex* core = &cores_[compilations_.size() % cores_.size()];
  compilation = std::async(std::launch::async, [this, core, owned = std::move(plan)] {
    const std::lock_guard turn(*core);
    if (is_stopped_) return Status(StatusCode::kInterrupted, "the process is ending");
    IgnoreCaptures();
    return Status(cuda::Launcher::Prepare(owned, &programs_).status());
  });
  return compilation;
}

void Engine::Stop() {
  is_stopped_ = true;
  const std::lock_guard lock(mutex_);
  for (const auto& [programs, compilation] : compilations_) compilation.wait();
}

Layer::Layer(std::shared_ptr<Engine> engine, std::string pattern, std::vector<AxisRule> rules,
             std::vector<std::string> tensors, std::string weight_axes)
    : engine_(std::move(engine)),
      pattern_(std::move(pattern)),
      rules_(std::move(rules)),
      tensors_(std::move(tensors)),
      weight_axes_(std::move(weight_axes)) {}

Extents Layer::ResultSizes(const Extents& source) const {
  Extents sizes = {};
  for (size_t axis = 0; axis < rules_.size(); ++axis) {
    const auto [scale, offset, divisor] = rules_[axis];
    sizes.at(axis) = (source.at(axis) * scale + offset) / divisor + 1;
  }
  return sizes;
}

Choice Layer::Choose(const Extents& source, bool wants_best) const {
  const Extents result = ResultSizes(source);
  std::string text = fmt::format(fmt::runtime(pattern_), source[0], source[1], source[2], source[3],
                                 source[4], result[0], result[1], result[2], result[3], result[4]);
  const Result<Problem> problem = Problem::Parse(text);
  if (!problem.ok()) return {.problem = text, .obstacle = problem.status().message()};
  // The first sizes are those of the compilation, where all layers start their compilers together.
  const bool must_repeat = problem->traits().deterministic && latest_;
  Choice choice = engine_->Choose(*problem, weight_axes_, wants_best || must_repeat);
  while (must_repeat && choice.awaited.valid()) {
    choice.awaited.wait();
    choice = engine_->Choose(*problem, weight_axes_, true);
  }
  choice.problem = std::move(text);
  return choice;
}

std::shared_ptr<const Choice> Layer::Find(const Extents& source, bool wants_best) {
  const std::lock_guard lock(mutex_);
  // A launcher owns no device memory, and its programs stay loaded, so no graph needs it.
  if (choices_.size() > kMostSizes) choices_.clear();
  std::shared_ptr<const Choice>& choice = choices_[source];
  if (!choice || (choice->awaited.valid() && HasEnded(choice->awaited))) {
    choice = std::make_shared<Choice>(Choose(source, wants_best));
  }
  return latest_ = choice;
}

void Layer::Settle(const Extents& source) {
  for (auto choice = Find(source, true); choice->awaited.valid(); choice = Find(source, true)) {
    choice->awaited.wait();
  }
}

void Layer::NoteFailure(std::string obstacle) {
  const std::lock_guard lock(mutex_);
  latest_ = std::make_shared<Choice>(
      Choice{.problem = latest_->problem, .obstacle = std::move(obstacle)});
}

std::shared_ptr<const Choice> Layer::latest() {
  const std::lock_guard lock(mutex_);
  return latest_;
}

}  // namespace planreg::python
