#pragma once

#include <cstdint>

// A run is a line of elements, such as a row. It is cut into packs of 16 bytes, each of which one
// thread holds. Neighbouring threads take neighbouring packs, so that their accesses coalesce.
namespace assay::cuda {

inline constexpr int kPackBytes = 16;

/// The unit in which a GPU moves global memory.
inline constexpr int kSectorBytes = 32;

/// How much of a pack one access moves. Narrower accesses interleave the packs of a group of lanes,
/// so that each access of the group still covers one stretch of memory.
enum class Access : std::uint8_t { Whole, Half, Element };

/// Collects the addresses and strides of an op's operands, to find the alignment that all their
/// runs share.
class Alignment {
 public:
  explicit Alignment(std::int64_t element_size) : element_size_(element_size) {}

  /// Adds the operands' addresses, or their strides in bytes along a dim that leads to other runs.
  template <class Numbers>
  void add_starts(const Numbers& numbers) {
    for (const auto number : numbers) add_start(bits_of(number), bits_of(*numbers.begin()));
  }

  /// Adds a stride in bytes between runs that must be cut alike, as when they are added up.
  void add_pitch(std::int64_t pitch) { add_start(bits_of(pitch), 0); }

  /// Adds an operand's stride in bytes along the run.
  void add_stride(std::int64_t stride) { dense_ = dense_ && stride == element_size_; }

  std::int64_t element_size() const { return element_size_; }
  bool is_dense() const { return dense_; }
  /// Whether every run starts at a multiple of `bytes`.
  bool is_aligned(std::uint64_t bytes) const { return starts_ % bytes == 0; }
  /// Whether runs that are used together are misaligned by the same amount.
  bool is_congruent(std::uint64_t bytes) const { return differences_ % bytes == 0; }

 private:
  static std::uint64_t bits_of(const char* address) {
    return reinterpret_cast<std::uintptr_t>(address);
  }
  static std::uint64_t bits_of(std::int64_t stride) { return static_cast<std::uint64_t>(stride); }

  void add_start(std::uint64_t bits, std::uint64_t first) {
    starts_ |= bits;
    differences_ |= bits - first;
  }

  std::int64_t element_size_;
  std::uint64_t starts_ = 0;
  std::uint64_t differences_ = 0;
  bool dense_ = true;
};

struct Cut {
  std::int64_t length = 0;  ///< Of a run, in elements.
  std::int64_t packs = 0;   ///< For each run. Some may be partly or wholly empty.
  int lanes = 1;            ///< In a group whose packs interleave.
  Access access = Access::Element;
  /// Whether packs are counted from the sector in which a run starts. Its head and tail then go by
  /// elements, and all between them by aligned accesses.
  bool is_peeled = false;
};

struct CutRules {
  bool has_halves = false;  ///< Whether the kernel has the code for Access::Half.
  /// Whether to use one lane for each access. That takes more threads, but requests fewer sectors
  /// at the ends of short runs.
  bool spreads = false;
  bool may_peel = true;
};

Cut cut_run(std::int64_t length, const Alignment& alignment, const CutRules& rules = {});

/// For kernels whose packs are single elements.
Cut cut_into_elements(std::int64_t length);

}  // namespace assay::cuda
