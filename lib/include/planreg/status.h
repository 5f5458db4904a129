#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace planreg {

// The values are those of planreg_status in the C interface, and never change.
enum class StatusCode {
  kOk = 0,
  kInvalidArgument = 1,  // Malformed input, or sizes that overflow.
  kUnsupported = 2,      // Well-formed, but planreg cannot do it.
  kLimitExceeded = 3,    // Past a limit that the manual states.
  kNotFound = 4,
  kIoError = 5,
  kNotARegistry = 6,
  kDamaged = 7,
  kNewerFormat = 8,
  kUnknownDevice = 9,
  kNothingFits = 10,
  kDeviceError = 11,  // An OpenCL call failed, or there is no device.
  kBusy = 12,         // Another process is building the same file.
  kInterrupted = 13,
  kOutOfMemory = 14,
  kStale = 15,  // The timings are from another driver, and the caller refuses those.
};

// A short lower-case name, such as "nothing fits".
std::string_view ToString(StatusCode code);

// Success, or a code with a message that names the cause and the place. Success allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  StatusCode code_ = StatusCode::kOk;
  std::string message_;
};

// A value, or the status that says why there is none. Dereference it only when ok().
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(const T& value) : value_(value) {}
  Result(T&& value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}
  template <typename... Args>
  explicit Result(std::in_place_t tag, Args&&... args) : value_(tag, std::forward<Args>(args)...) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace planreg
