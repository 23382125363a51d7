#include "guarded_blocks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
  kMostBlocks = 1024,
  kAlignment = 64,
  kSlackBytes = 256,       /* Poisoned, in front of the block. */
  kGuardBytes = 256 << 10, /* On each side. A multiple of every page size, as the next is. */
  kLeastCapacity = 64 << 10,
  kMostKeptBytes = 16 << 20, /* A larger mapping goes back to the system when it is freed. */
};

/* Mappings are reused, since making one costs far more than a small kernel does. */
typedef struct {
  char* usable; /* Between the guards. */
  size_t capacity;
  size_t bytes;
  uint64_t poison;
  _Atomic(char*) data; /* Null while it is free. */
} Block;

static Block blocks[kMostBlocks];
static atomic_int used_blocks;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_guarding;
static uint64_t current_poison;
static const char* stray_write;

static const char* describe_position(const Block* block, const char* address) {
  static char text[96];
  const ptrdiff_t past = address - (block->data + block->bytes);
  if (past == 0) return "just past the end of an array that it allocated";
  snprintf(text, sizeof text, "%td bytes %s of an array that it allocated",
           past > 0 ? past : block->data - address, past > 0 ? "past the end" : "before the start");
  return text;
}

static int is_damaged(const Block* block, const char* byte) {
  return *byte != ((const char*)&block->poison)[(uintptr_t)byte % sizeof block->poison];
}

static void inspect(const Block* block) {
  const char* const data = block->data;
  for (const char* byte = data + block->bytes; byte < block->usable + block->capacity; ++byte) {
    if (!stray_write && is_damaged(block, byte)) stray_write = describe_position(block, byte);
  }
  for (const char* byte = data - kSlackBytes; byte < data; ++byte) {
    if (!stray_write && is_damaged(block, byte)) stray_write = describe_position(block, byte);
  }
}

static void unmap(Block* block) {
  if (block->usable) munmap(block->usable - kGuardBytes, block->capacity + 2 * (size_t)kGuardBytes);
  block->usable = NULL;
  block->capacity = 0;
}

/* A free block with this capacity, or null. */
static Block* take_block(size_t capacity) {
  Block* spare = NULL;
  for (Block* block = blocks; block < blocks + used_blocks; ++block) {
    if (!block->data && block->capacity == capacity) return block;
    if (!block->data && (!spare || !block->usable)) spare = block;
  }
  if ((!spare || spare->usable) && used_blocks < kMostBlocks) spare = &blocks[used_blocks++];
  if (!spare) return NULL;
  unmap(spare);
  char* const mapping =
      mmap(NULL, capacity + 2 * (size_t)kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  spare->usable = mapping + kGuardBytes;
  spare->capacity = capacity;
  if (mprotect(spare->usable, capacity, PROT_READ | PROT_WRITE) == 0) return spare;
  unmap(spare);
  return NULL;
}

/* A kernel may start a compiler while another thread holds the lock. */
static void leave_guarding_in_child(void) {
  is_guarding = 0;
  pthread_mutex_init(&mutex, NULL);
}

__attribute__((constructor)) static void prepare_for_forks(void) {
  pthread_atfork(NULL, NULL, leave_guarding_in_child);
}

void start_guarding(uint64_t poison) {
  current_poison = poison;
  stray_write = NULL;
  is_guarding = 1;
}

const char* stop_guarding(void) {
  pthread_mutex_lock(&mutex);
  is_guarding = 0;
  for (const Block* block = blocks; block < blocks + used_blocks; ++block) {
    if (block->data) inspect(block);
  }
  pthread_mutex_unlock(&mutex);
  return stray_write;
}

void* allocate_guarded(size_t bytes) {
  if (!is_guarding || bytes == 0 || bytes > SIZE_MAX / 4) return NULL;
  const size_t padded = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  size_t capacity = kLeastCapacity;
  while (capacity < padded + kSlackBytes)
    capacity += capacity < kMostKeptBytes ? capacity : kMostKeptBytes;

  pthread_mutex_lock(&mutex);
  Block* const block = take_block(capacity);
  char* data = NULL;
  if (block) {
    data = block->usable + capacity - padded;
    block->bytes = bytes;
    block->poison = current_poison;
    for (char* word = data - kSlackBytes; word < data + padded; word += sizeof current_poison)
      memcpy(word, &block->poison, sizeof current_poison);
    block->data = data;
  }
  pthread_mutex_unlock(&mutex);
  return data;
}

static Block* find_block(const void* data) {
  if (!data || (uintptr_t)data % kAlignment != 0) return NULL;
  for (Block *block = blocks, *end = blocks + used_blocks; block < end; ++block) {
    if (block->data == data) return block;
  }
  return NULL;
}

size_t guarded_size(const void* data) {
  const Block* const block = find_block(data);
  return block ? block->bytes : 0;
}

void free_guarded(void* data) {
  pthread_mutex_lock(&mutex);
  Block* const block = find_block(data);
  inspect(block);
  block->data = NULL;
  if (block->capacity > kMostKeptBytes) unmap(block);
  pthread_mutex_unlock(&mutex);
}

const char* describe_guard(const void* address) {
  for (const Block* block = blocks; block < blocks + used_blocks; ++block) {
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)block->usable + kGuardBytes;
    if (block->data && offset < block->capacity + 2 * (size_t)kGuardBytes)
      return describe_position(block, address);
  }
  return NULL;
}
