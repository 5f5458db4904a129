// A program that only looks up. check_links.cmake inspects what it links.
#include <stdio.h>
#include <string.h>

#include "tests/lib/c/check.h"
#include "tests/lib/c/lookup_tests.h"

// Also finds what was loaded at run time.
static bool IsLoaded(const char* library) {
  FILE* maps = fopen("/proc/self/maps", "r");
  CHECK(maps != NULL);
  bool is_loaded = false;
  for (char line[4096]; fgets(line, sizeof line, maps);) is_loaded |= strstr(line, library) != NULL;
  fclose(maps);
  return is_loaded;
}

int main(void) {
  TestProblems();
  TestSelections();
  TestMisuse();
  TestHotPath();
  CHECK(IsLoaded("/libc"));
  CHECK(!IsLoaded("/libOpenCL") && !IsLoaded("/libpocl") && !IsLoaded("/libdnnl"));
  return 0;
}
