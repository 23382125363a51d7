/* Routes the allocations of PyTorch and NumPy to guarded blocks. PyTorch has no hook that is the
 * same in every version, so this library is preloaded and stands in for posix_memalign and free. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "guarded_blocks.h"

static int (*next_posix_memalign)(void**, size_t, size_t);
static void (*next_free)(void*);
/* The code of libc10.so, which allocates all of PyTorch's CPU tensors. */
static uintptr_t c10_start, c10_bytes;

__attribute__((constructor)) static void find_next_allocator(void) {
  *(void**)&next_posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
  *(void**)&next_free = dlsym(RTLD_NEXT, "free");
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int posix_memalign(void** data, size_t alignment, size_t bytes) {
  /* Other libraries may pass their blocks to realloc. */
  if ((uintptr_t)__builtin_return_address(0) - c10_start < c10_bytes && alignment <= 64) {
    *data = allocate_guarded(bytes);
    if (*data) return 0;
  }
  if (!next_posix_memalign) find_next_allocator();
  return next_posix_memalign(data, alignment, bytes);
}

void free(void* data) {
  if (guarded_size(data) > 0) {
    free_guarded(data);
  } else if (next_free) { /* It is null while the first libraries load. */
    next_free(data);
  }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static int note_c10(struct dl_phdr_info* library, size_t size, void* unused) {
  (void)size, (void)unused;
  for (int i = 0; strstr(library->dlpi_name, "/libc10.so") && i < library->dlpi_phnum; ++i) {
    if (library->dlpi_phdr[i].p_type != PT_LOAD || !(library->dlpi_phdr[i].p_flags & PF_X))
      continue;
    c10_start = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
    c10_bytes = library->dlpi_phdr[i].p_memsz;
  }
  return 0;
}

/* Call it once torch is imported. */
void guard_torch(void) { dl_iterate_phdr(note_c10, NULL); }

static void* numpy_malloc(void* context, size_t bytes) {
  (void)context;
  void* const data = allocate_guarded(bytes);
  return data ? data : malloc(bytes);
}

static void* numpy_calloc(void* context, size_t count, size_t size) {
  (void)context;
  /* NumPy has checked that the product does not overflow. */
  void* const data = allocate_guarded(count * size);
  return data ? memset(data, 0, count * size) : calloc(count, size);
}

static void numpy_free(void* context, void* data, size_t bytes) {
  (void)context, (void)bytes;
  if (guarded_size(data) > 0) {
    free_guarded(data);
  } else {
    free(data);
  }
}

static void* numpy_realloc(void* context, void* old, size_t bytes) {
  const size_t old_bytes = guarded_size(old);
  if (old_bytes == 0) return realloc(old, bytes);
  void* const data = numpy_malloc(context, bytes);
  if (!data) return NULL;
  memcpy(data, old, bytes < old_bytes ? bytes : old_bytes);
  free_guarded(old);
  return data;
}

/* A PyDataMem_Handler of version 1. */
const struct {
  char name[127];
  uint8_t version;
  void* context;
  void* (*allocate)(void*, size_t);
  void* (*allocate_zeros)(void*, size_t, size_t);
  void* (*reallocate)(void*, void*, size_t);
  void (*release)(void*, void*, size_t);
} numpy_handler = {"assay", 1, NULL, numpy_malloc, numpy_calloc, numpy_realloc, numpy_free};
