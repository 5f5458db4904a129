#pragma once

#include <memory>
#include <string>
#include <vector>

#include "planreg/device.h"
#include "planreg/status.h"

namespace planreg {

namespace internal {
class Snapshot;
}

// A text that Writer::SetNote stored. The operation's name is in lower case.
struct OperationNote {
  std::string device = {};
  std::string operation = {};
  std::string text = {};
};

// A registry file, checked and copied into memory. Nothing that later happens to the file affects
// it; to take up a new file, open it again. Copies share the memory, and any thread may use them.
class Registry {
 public:
  // Creates no file and takes no lock. Fails with kNotFound, kIoError, kNotARegistry, kDamaged,
  // kNewerFormat or, with an LMDB other than 0.9, kUnsupported.
  static Result<Registry> Open(const std::string& path);

  // Sorted by name.
  const std::vector<DeviceInfo>& devices() const;
  // Sorted by device and operation.
  const std::vector<OperationNote>& notes() const;

 private:
  friend struct RegistryAccess;
  explicit Registry(std::shared_ptr<const internal::Snapshot> snapshot);

  std::shared_ptr<const internal::Snapshot> snapshot_;
};

}  // namespace planreg
