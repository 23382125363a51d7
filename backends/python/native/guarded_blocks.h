/* Memory for the arrays that a Python kernel allocates: poisoned, and next to guard pages. */
#ifndef ASSAY_GUARDED_BLOCKS_H
#define ASSAY_GUARDED_BLOCKS_H

#include <stddef.h>
#include <stdint.h>

/* Until stop_guarding, allocate_guarded gives blocks that repeat the 8 bytes of `poison`. */
void start_guarding(uint64_t poison);

/* Says where the poison around a block has changed, even if it is freed by now. Null if nowhere. */
const char* stop_guarding(void);

/* A block on a 64-byte boundary, or null if guarding is off or has no room. */
void* allocate_guarded(size_t bytes);

/* 0 unless `data` is a block. Any thread may ask this about any pointer. */
size_t guarded_size(const void* data);

void free_guarded(void* data);

/* Such as "just past the end of an array that it allocated", if `address` is in a block's guard.
 * Otherwise null. A signal handler may call it. */
const char* describe_guard(const void* address);

#endif
