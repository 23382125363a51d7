#include "harness/memory/pooled_buffer.hpp"

#include <fmt/format.h>

#include <forward_list>
#include <mutex>
#include <vector>

#include "harness/memory/guarded_buffer.hpp"

namespace assay {

struct PooledBuffer::Slot {
  GuardedBuffer buffer;
  std::string_view name;  ///< Empty while it is free.
};

struct PooledBuffer::Pool {
  std::mutex mutex;
  std::forward_list<Slot> slots;
  std::vector<Slot*> free;
};

// Does not allocate, because a fault handler calls it too. The pool is never destroyed, because a
// library may free a tensor while the process exits.
PooledBuffer::Pool& PooledBuffer::pool() {
  union Lasting {
    Lasting() : pool() {}
    ~Lasting() {}
    Pool pool;
  };
  static Lasting lasting;
  return lasting.pool;
}

PooledBuffer::PooledBuffer(const Operand& operand) {
  const std::scoped_lock lock(pool().mutex);
  if (pool().free.empty()) pool().free.push_back(&pool().slots.emplace_front());
  slot_ = pool().free.back();
  view_ = slot_->buffer.place(operand, Placement::AtEnd);
  pool().free.pop_back();
  slot_->buffer.poison(kOutputPoison, true);
  slot_->name = operand.name;
}

PooledBuffer::~PooledBuffer() {
  const std::scoped_lock lock(pool().mutex);
  slot_->name = {};
  slot_->buffer.release_if_large();
  pool().free.push_back(slot_);
}

std::optional<std::string> PooledBuffer::find_stray_write() const {
  const std::optional<std::string> place = slot_->buffer.find_damaged_poison();
  return place ? std::optional(fmt::format("wrote {} {}", *place, slot_->name)) : std::nullopt;
}

std::optional<std::string> PooledBuffer::describe_guard(const void* address) {
  for (const Slot& slot : pool().slots) {
    if (slot.name.empty()) continue;
    if (const auto place = slot.buffer.describe_guard(address)) {
      return fmt::format("{} {}", *place, slot.name);
    }
  }
  return std::nullopt;
}

}  // namespace assay
