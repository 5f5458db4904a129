#include "importer/operations/tensors/npy.h"

#include <bit>
#include <fstream>
#include <string>

#include "lib/base/error.h"

namespace planreg::importer {

Status WriteNpy(const std::filesystem::path& path, const HostTensor& tensor) {
  if (ElementCount(tensor.dims) != std::ssize(tensor.values)) {
    return internal::Invalid("{}: the values of {} do not match its dimensions", path.string(),
                             tensor.name);
  }
  std::string shape;
  for (const int64_t size : tensor.dims) shape += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}f4', 'fortran_order': False, 'shape': ({})}}",
                                   std::endian::native == std::endian::little ? '<' : '>', shape);
  // The magic string, version 1.0 and the header's length come first; data is 64-byte aligned.
  constexpr size_t kPreambleBytes = 10;
  header.append(63 - (kPreambleBytes + header.size()) % 64, ' ').push_back('\n');

  std::ofstream file(path, std::ios::binary);
  if (!file) return internal::SystemError("create", path.string());
  file << "\x93NUMPY\x01" << '\0' << static_cast<char>(header.size() % 256)
       << static_cast<char>(header.size() / 256) << header;
  file.write(reinterpret_cast<const char*>(tensor.values.data()),
             static_cast<std::streamsize>(tensor.values.size() * sizeof(float)));
  file.close();
  return file ? Status() : internal::SystemError("write", path.string());
}

}  // namespace planreg::importer
