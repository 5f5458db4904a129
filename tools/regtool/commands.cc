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
Command ReportCommand();
Command ImportTimingsCommand();
Command VerifyCommand();
Command DiffCommand();
Command MergeCommand();
Command PackCommand();
Command PinCommand();
Command RefitCommand();
Command RestoreCommand();
Command ImportOneDnnCommand();
Command WorkerCommand();

std::vector<Command> AllCommands() {
  return {DevicesCommand(),       ProblemCommand(),      BuildCommand(),  QueryCommand(),
          RunCommand(),           EvalCommand(),         DumpCommand(),   ReportCommand(),
          ImportTimingsCommand(), ImportOneDnnCommand(), VerifyCommand(), DiffCommand(),
          MergeCommand(),         PackCommand(),         PinCommand(),    RefitCommand(),
          RestoreCommand(),       WorkerCommand()};
}

}  // namespace planreg::regtool
