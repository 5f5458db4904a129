#include "tools/regtool/command.h"

namespace planreg::regtool {

// Each is defined in the file of its name.
Command DevicesCommand();
Command ProblemCommand();
Command WorkerCommand();

std::vector<Command> AllCommands() { return {DevicesCommand(), ProblemCommand(), WorkerCommand()}; }

}  // namespace planreg::regtool
