#include "tools/regtool/command.h"

namespace planreg::regtool {

// Each is defined in the file of its name.
Command DevicesCommand();
Command ProblemCommand();
Command BuildCommand();
Command QueryCommand();
Command RunCommand();
Command EvalCommand();
Command DumpCommand();
Command ImportTimingsCommand();
Command WorkerCommand();

std::vector<Command> AllCommands() {
  return {DevicesCommand(), ProblemCommand(), BuildCommand(),         QueryCommand(), RunCommand(),
          EvalCommand(),    DumpCommand(),    ImportTimingsCommand(), WorkerCommand()};
}

}  // namespace planreg::regtool
