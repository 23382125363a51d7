#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>

namespace assay {

/// An object that processes which are forked later share with this one.
template <class T>
std::shared_ptr<T> make_in_shared_memory() {
  void* const memory =
      mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {new (memory) T, [](T* object) { munmap(object, sizeof(T)); }};
}

}  // namespace assay
