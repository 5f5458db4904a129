#pragma once

#include <string>
#include <vector>

#include "planreg/plan.h"
#include "planreg/planreg.h"

struct planreg_plan {
  planreg::Plan value;
  bool is_filled = false;
  std::vector<planreg_parameter> parameters;
  std::vector<planreg_buffer> buffers;
  std::vector<planreg_step> steps;

  // Steps point into these. The list never shrinks, so that each entry keeps its memory.
  struct StepLists {
    std::vector<const char*> sources;
    std::vector<planreg_argument> arguments;
    std::vector<planreg_tensor_map> tensor_maps;
    std::string build_options;
  };
  std::vector<StepLists> lists;
};
