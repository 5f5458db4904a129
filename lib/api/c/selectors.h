#pragma once

#include <vector>

#include "lib/api/c/boundary.h"
#include "planreg/selector.h"

struct planreg_selector {
  planreg::Selector value;
  planreg_device device;  // Views the selector's.
};

namespace planreg::c {

// It views the strings of `device`.
planreg_device ViewDevice(const DeviceInfo& device);

// Turns C queries into C++ ones, and keeps their lists so that the next needs no allocation.
class QueryReader {
 public:
  QueryReader();

  // `query` starts as the default one, and is valid until the next call.
  Status Read(const planreg_query* given, Query* query);

 private:
  Status ReadBans(std::span<const planreg_ban> given);

  std::vector<Ban> bans_;
  std::vector<Range> ranges_;
  std::vector<Parameter> parameters_;
  std::vector<TypedParameter> typed_parameters_;
};

}  // namespace planreg::c
