#pragma once

#include <string>
#include <vector>

namespace planreg::importer {

// Watches for signs that a build's timings cannot be trusted.
class Steadiness {
 public:
  void NoteSpread(double spread) { spreads_.push_back(spread); }
  // The time of one fixed piece of work.
  void NoteProbe(double time_ns) { probes_ns_.push_back(time_ns); }

  std::vector<std::string> Warnings() const;

 private:
  std::vector<double> spreads_;
  std::vector<double> probes_ns_;
};

}  // namespace planreg::importer
