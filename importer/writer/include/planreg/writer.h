#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "planreg/device.h"
#include "planreg/family_spec.h"
#include "planreg/problem.h"
#include "planreg/query.h"
#include "planreg/registry.h"

namespace planreg {

namespace internal {
struct Contents;
class RewriteLock;
}  // namespace internal

// A kernel's time as a formula over the problem, the device and the kernel's parameters, which
// count as floats here. It stands in place of a fitted model, and no fit or pruning changes it.
struct StatedCost {
  std::vector<NamedExpression> values = {};  // For the terms to use. Selector::Explain shows them.
  std::vector<NamedExpression> terms_ns = {};  // The time is their sum.
};

using OwnedParameterValue = std::variant<int64_t, double, bool, std::string>;

// A kernel of any API, which the engine launches itself.
struct ExternalKernel {
  std::string name = {};
  // With tile_m, tile_n or tile_k it gets the tiled cost model, which also reads split_k, threads,
  // regs and local_bytes. For your own operation, the tiling is found in the timings.
  std::vector<std::pair<std::string, double>> parameters = {};
  std::string payload = {};            // Any bytes. A plan hands them back.
  std::vector<std::string> reqs = {};  // Expressions over the problem and the parameters.
  std::string workspace_bytes = "0";
  bool deterministic = true;
  // It fits only problems with traits that it was timed on, unless this leaves that to `reqs`.
  bool any_traits = false;
  StatedCost stated_cost = {};  // Without terms, a model is fitted to the timings.
  // More parameters, which a Configuration gives back as they are here. Numbers and booleans also
  // count as `parameters`, under lower-case names. No two names may differ only in case.
  std::vector<std::pair<std::string, OwnedParameterValue>> typed_parameters = {};
};

struct Timing {
  double time_ns = 0;
  double spread = 0;  // (slowest - fastest) / fastest over the runs behind time_ns, if known.
  // Whether the problem's timings also answer queries for it directly. Say no where only a few
  // arbitrary kernels were timed on it.
  bool is_exact = true;
  int64_t programs = 0;  // The work-groups that were launched, if known. It improves the model.
};

// All but kCutShort reject the kernel, so that it is never offered.
enum class Failure : uint8_t {
  kCompileError = 0,
  kLaunchError = 1,
  kWrongResult = 2,
  kOutOfBounds = 3,
  kCrash = 4,
  kHang = 5,
  kCutShort = 6,  // So slow that it was not worth timing.
};

// A variation of traits that was tried. If it does not work, the kernel is not offered where
// `condition` holds.
struct Extension {
  std::string name = {};
  std::string condition = {};
  bool works = true;
};

enum class Pruning : uint8_t { kAsBefore = 0, kOff = 1, kOn = 2, kFewest = 3 };

struct FitOptions {
  // kOn keeps active the fewest kernels that lose under 0.5% of speed, and no coverage. kFewest
  // keeps the fewest that lose under 1% on held-out problems, or every winner if problems are few,
  // and only those are then offered in Scope::kActive, on timed problems too.
  Pruning pruning = Pruning::kAsBefore;
  bool with_residual = true;  // Without it, a fit is much quicker and picks a little worse.
  bool everything = false;    // Also refit what has not changed.
  size_t max_kernels = 0;     // In a bucket; 0 for any number. Any other implies kFewest.
};

// What the last fit of one bucket kept, and how well it picks.
struct FitSummary {
  std::string device = {};
  std::string operation = {};
  std::string bucket = {};     // The operation with its keys, direction and sizes of elements.
  size_t problems = 0;         // With a timing.
  size_t scored_problems = 0;  // With timings of several kernels, so that a pick can be judged.
  size_t kernels = 0;
  std::vector<std::string> active = {};  // The kernels that pruning kept.
  // The speed of the first pick as a share of the best timed kernel's, on problems that were held
  // out of the fit: the geometric mean, and the worst. Negative if there are too few to tell.
  double pick_share = -1;
  double worst_pick_share = -1;
};

struct UpdateOptions {
  // The newer timing or failure of a kernel on a problem replaces the older, and so do newer notes
  // and pins. A kernel that is defined differently loses its older timings.
  bool replace = false;
};

struct UpdateSummary {
  size_t replaced = 0;  // Older timings and failures that are gone.
  // Newer timings that have no effect, since an older time is lower or the kernel failed there.
  size_t lower_kept = 0;
  std::string first_lower_kept = {};  // One of those, in words.
};

struct StoredResult {
  Problem problem;
  Timing timing = {};        // A failure has a time of 0.
  std::string failure = {};  // Its message.
  bool rejects = false;      // Whether the failure keeps the kernel from every problem.
};

struct StoredKernel {
  std::string name = {};
  std::vector<std::pair<std::string, OwnedParameterValue>> parameters = {};
  std::vector<StoredResult> results = {};
};

// Called before waiting for another writer of the file.
using WaitNotice = std::function<void(const std::string& path)>;

// Collects kernels and timings in memory, fits models and publishes a registry. The file does not
// depend on the order of the calls. A call that fails changes nothing. Not for concurrent use.
class Writer {
 public:
  Writer();
  // Starts from everything that a registry holds. It takes no lock.
  static Result<Writer> Open(const std::string& path);
  // Waits for other writers of the file, and starts from what it then holds: nothing, if it is
  // missing or empty. Others, in this process too, wait until this one publishes or is destroyed.
  static Result<Writer> Edit(const std::string& path, const WaitNotice& on_wait = {});

  ~Writer();
  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;

  // The other calls refer to a device by name. Adding it again fills in facts that were unknown,
  // and fails if the driver or the number of compute units differs.
  Status AddDevice(const DeviceInfo& device);

  // Declares a kernel, which joins a bucket with its first timing there.
  Status AddKernel(std::string_view device, const ExternalKernel& kernel);
  // The same, but it joins the bucket of `like` at once. With a stated cost it needs no timings.
  Status AddKernel(std::string_view device, const ExternalKernel& kernel, const Problem& like);

  // Compiles a family's expressions, and returns its revision: a hash of all that can change a
  // timing.
  Result<std::string> AddFamily(const FamilySpec& family);
  // Adds one of the family's descriptors to the bucket of `like`, and returns its name. Values are
  // in the order of FamilySpec::parameters; kNothingFits if they break a constraint. Descriptors of
  // another revision of the family leave that bucket, with their timings.
  Result<std::string> AddDescriptor(std::string_view device, const Problem& like,
                                    std::string_view family, std::span<const int64_t> values);

  // The time must be positive and finite. Of two timings of one pair, the lower is kept.
  Status AddTiming(std::string_view device, std::string_view kernel, const Problem& problem,
                   const Timing& timing);
  // Forgets every kernel's timing and local failure on the problem, so that it can be measured
  // afresh.
  void RemoveTimings(std::string_view device, const Problem& problem);
  Status AddFailure(std::string_view device, std::string_view kernel, const Problem& problem,
                    Failure failure, std::string_view message);
  // The kernel did not compile or ran out of resources on this problem. It is not offered on
  // problems like this one, and still is on those like the ones that it was timed on.
  Status AddLocalFailure(std::string_view device, std::string_view kernel, const Problem& problem,
                         std::string_view message);
  Status AddExtension(std::string_view device, std::string_view kernel, const Problem& like,
                      const Extension& extension);

  // Makes a kernel the first pick for the problem or, given ranges, for every problem with its
  // traits inside them. The kernel may be in a registry that this one will lie over. An empty
  // kernel name removes the pin.
  Status SetPin(std::string_view device, std::string_view kernel, const Problem& problem,
                std::span<const Range> ranges = {});

  // These four take an operation by name, whatever its keys, labels and types.
  // A note is up to 1 MiB of the caller's own text, for Registry::notes. An empty one removes it.
  Status SetNote(std::string_view device, std::string_view operation, std::string_view text);
  std::string Note(std::string_view device, std::string_view operation) const;
  // Every timing and failure. A kernel is listed once for each bucket that it is in.
  std::vector<StoredKernel> Results(std::string_view device, std::string_view operation) const;
  // Forgets its kernels, timings, pins and note.
  void RemoveOperation(std::string_view device, std::string_view operation);

  // Takes in all that `other` holds. Fails where the two disagree on a driver, a kernel, a pin or a
  // note.
  Status Merge(const Writer& other);
  // The same, but it can prefer what is newer, and it says what became of timings that both have.
  // When replacing, a bucket that `newer` has fitted also brings its way of pruning.
  Result<UpdateSummary> Update(const Writer& newer, const UpdateOptions& options = {});

  // Fits the buckets whose timings have changed.
  void Fit(const FitOptions& options = {});
  // One for each bucket that has kernels.
  std::vector<FitSummary> Summarize() const;

  // Fits what still needs it, and gives what Publish would write, with no file.
  Result<Registry> ToRegistry();

  // Fits what still needs it, and replaces the file in one step, after any writer that edits it. If
  // this writer started from that file, what others have published there since is kept too; where
  // that conflicts with this writer's changes, the result is kBusy.
  Status Publish(const std::string& path);

 private:
  friend struct WriterAccess;

  std::unique_ptr<internal::Contents> contents_;
  std::unique_ptr<internal::RewriteLock> lock_;
};

}  // namespace planreg
