#include "lib/base/error.h"

#include <cerrno>
#include <system_error>

namespace planreg {

std::string_view ToString(StatusCode code) {
  switch (code) {
    case StatusCode::kOk:
      return "ok";
    case StatusCode::kInvalidArgument:
      return "invalid argument";
    case StatusCode::kUnsupported:
      return "unsupported";
    case StatusCode::kLimitExceeded:
      return "limit exceeded";
    case StatusCode::kNotFound:
      return "not found";
    case StatusCode::kIoError:
      return "input or output error";
    case StatusCode::kNotARegistry:
      return "not a registry";
    case StatusCode::kDamaged:
      return "damaged registry";
    case StatusCode::kNewerFormat:
      return "newer format";
    case StatusCode::kUnknownDevice:
      return "unknown device";
    case StatusCode::kNothingFits:
      return "nothing fits";
    case StatusCode::kDeviceError:
      return "device error";
    case StatusCode::kBusy:
      return "busy";
    case StatusCode::kInterrupted:
      return "interrupted";
    case StatusCode::kOutOfMemory:
      return "out of memory";
    case StatusCode::kStale:
      return "stale registry";
  }
  return "unknown status";
}

namespace internal {

Status At(std::string_view place, const Status& status) {
  if (status.ok()) return status;
  return Error(status.code(), "{}: {}", place, status.message());
}

Status SystemError(std::string_view action, std::string_view path) {
  const int error = errno;
  return Error(error == ENOENT ? StatusCode::kNotFound : StatusCode::kIoError, "cannot {} {}: {}",
               action, path, std::generic_category().message(error));
}

}  // namespace internal
}  // namespace planreg
