#include "tests/lib/c/allocation_hooks.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

thread_local long allocation_count = 0;
thread_local long allocations_left = -1;

void* TryAllocate(std::size_t size, std::size_t alignment = alignof(std::max_align_t)) {
  if (allocations_left == 0) return nullptr;
  if (allocations_left > 0) --allocations_left;
  ++allocation_count;
  void* block = nullptr;
  return posix_memalign(&block, std::max(alignment, sizeof block), size) == 0 ? block : nullptr;
}

void* OrThrow(void* block) { return block ? block : throw std::bad_alloc(); }

}  // namespace

long AllocationCount() { return allocation_count; }
void FailAllocationsAfter(long count) { allocations_left = count; }

// A sanitizer supplies each form by itself, so each must be replaced.
void* operator new(std::size_t size) { return OrThrow(TryAllocate(size)); }
void* operator new[](std::size_t size) { return OrThrow(TryAllocate(size)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return TryAllocate(size); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return TryAllocate(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return OrThrow(TryAllocate(size, static_cast<std::size_t>(alignment)));
}
void* operator new[](std::size_t size, std::align_val_t alignment) {
  return OrThrow(TryAllocate(size, static_cast<std::size_t>(alignment)));
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }
void operator delete[](void* block, std::size_t) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t) noexcept { std::free(block); }
void operator delete[](void* block, std::align_val_t) noexcept { std::free(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { std::free(block); }
void operator delete[](void* block, std::size_t, std::align_val_t) noexcept { std::free(block); }
