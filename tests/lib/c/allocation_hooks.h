// Counts the calling thread's uses of operator new, and makes them fail on request.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

long AllocationCount(void);
// Every allocation after the next `count` fails. A negative count ends that.
void FailAllocationsAfter(long count);

#ifdef __cplusplus
}
#endif
