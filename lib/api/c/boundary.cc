#include "lib/api/c/boundary.h"

#include <new>
#include <stdexcept>

struct planreg_error {
  const char* message;  // Follows this struct in the same block.
};

namespace planreg::c {
namespace {

static_assert(Mirrors(PLANREG_NOTHING_FITS, StatusCode::kNothingFits) &&
              Mirrors(PLANREG_OUT_OF_MEMORY, StatusCode::kOutOfMemory) &&
              Mirrors(PLANREG_STALE, StatusCode::kStale));

// Stands in for an error that there is no memory for.
constexpr planreg_error kNoMemoryError = {"out of memory"};

planreg_status ReportMessage(StatusCode code, std::string_view message,
                             planreg_error** error) noexcept {
  if (!error) return static_cast<planreg_status>(code);
  void* block = operator new(sizeof(planreg_error) + message.size() + 1, std::nothrow);
  if (block) {
    char* text = static_cast<char*>(block) + sizeof(planreg_error);
    text[message.copy(text, message.size())] = '\0';
    *error = new (block) planreg_error{text};
  } else {
    *error = const_cast<planreg_error*>(&kNoMemoryError);
  }
  return static_cast<planreg_status>(code);
}

}  // namespace

Status NullArgument(std::string_view name) { return internal::Invalid("{} is null", name); }

planreg_status Report(const Status& failure, planreg_error** error) noexcept {
  return ReportMessage(failure.code(), failure.message(), error);
}

// The library throws nothing of its own, so this is the standard library short of a resource.
planreg_status Report(const std::exception& exception, planreg_error** error) noexcept {
  const bool is_memory = dynamic_cast<const std::bad_alloc*>(&exception) ||
                         dynamic_cast<const std::length_error*>(&exception);
  return is_memory ? ReportMessage(StatusCode::kOutOfMemory, kNoMemoryError.message, error)
                   : ReportMessage(StatusCode::kIoError, exception.what(), error);
}

Result<char*> CopyText(std::string_view text) {
  char* copy = new char[text.size() + 1];
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

Status BadStructSize(std::string_view name, size_t given, size_t known) {
  return internal::Invalid(
      "{}.struct_size is {}, and this library's is {}: start from the struct's _INIT macro, and "
      "use a library that is as new as the header",
      name, given, known);
}

Status BadEnum(std::string_view name, int32_t value) {
  return internal::Invalid("{} is {}, which is not one of its values", name, value);
}

Status CheckFilled(const planreg_problem* problem) {
  PLANREG_REQUIRE(problem);
  return problem->value.ok() ? Status() : internal::Invalid("the problem is empty");
}

Result<DeviceInfo> ReadDevice(const planreg_device* given) {
  planreg_device device = PLANREG_DEVICE_INIT;
  PLANREG_TRY(ReadStruct(given, "device", &device));
  return DeviceInfo{.name = std::string(OrEmpty(device.name)),
                    .vendor = std::string(OrEmpty(device.vendor)),
                    .driver = std::string(OrEmpty(device.driver)),
                    .is_gpu = device.is_gpu,
                    .compute_units = device.compute_units,
                    .max_threads = device.max_threads,
                    .max_local_bytes = device.max_local_bytes,
                    .max_buffer_bytes = device.max_buffer_bytes,
                    .launch_ns = device.launch_ns,
                    .compute_capability = device.compute_capability};
}

Status AppendRanges(const planreg_range* given, size_t count, std::vector<Range>* ranges) {
  PLANREG_ASSIGN(const auto items, ReadArray(given, count, "ranges"));
  for (const planreg_range& range : items) {
    PLANREG_REQUIRE(range.variable);
    ranges->push_back({range.variable, range.low, range.high});
  }
  return {};
}

}  // namespace planreg::c

using namespace planreg;
using namespace planreg::c;

const char* planreg_status_name(planreg_status status) {
  return Terminated(ToString(static_cast<StatusCode>(status)));
}

const char* planreg_error_message(const planreg_error* error) {
  return error ? error->message : "";
}

void planreg_error_destroy(planreg_error* error) {
  if (error != &kNoMemoryError) operator delete(error);
}

void planreg_text_destroy(char* text) { delete[] text; }
