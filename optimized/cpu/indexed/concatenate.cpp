#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/concatenate.cpp"
#include <hwy/foreach_target.h>

#include <cstring>

#include "base/vectors-inl.hpp"
#include "indexed/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

using Byte = std::uint8_t;
constexpr hn::ScalableTag<Byte> kBytes;
constexpr std::int64_t kVectorBytes = hn::MaxLanes(kBytes);
constexpr bool kCanStream = kVectorBytes >= 16;

/// Past a page, the next piece is too far off to prefetch, so a piece prefetches its own later
/// part.
constexpr std::int64_t kLongPieceBytes = 4 << 10;

/// A store first fetches its line, and the hardware does not look across pages to do that early.
constexpr std::int64_t kStoreLookaheadBytes = 4 << 10;

HWY_INLINE void copy_line(const Byte* from, Byte* to) {
  if constexpr (kCanStream) {
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < kLineBytes; i += kVectorBytes) {
      hn::StoreU(hn::LoadU(kBytes, from + i), kBytes, to + i);
    }
  } else {
    std::memcpy(to, from, kLineBytes);
  }
}

HWY_INLINE void stream_line(const Byte* from, Byte* to) {
  touch_page_ahead(to);
  HWY_UNROLL(4)
  for (std::int64_t i = 0; i < kLineBytes; i += kVectorBytes) {
    hn::Stream(hn::LoadU(kBytes, from + i), kBytes, to + i);
  }
}

/// From 1 to `2 * kHalf` bytes, in two moves that may overlap.
template <std::int64_t kHalf = kLineBytes / 2>
HWY_INLINE void copy_short(const Byte* from, std::int64_t bytes, Byte* to) {
  if constexpr (kHalf > 1) {
    if (bytes < kHalf) return copy_short<kHalf / 2>(from, bytes, to);
  }
  std::memcpy(to, from, kHalf);
  std::memcpy(to + bytes - kHalf, from + bytes - kHalf, kHalf);
}

class CachedWriter {
 public:
  explicit CachedWriter(Byte* to) : to_(to) {}

  HWY_INLINE void append(const Byte* from, std::int64_t bytes, const Byte* ahead) {
    Byte* const to = to_;
    to_ += bytes;
    if (bytes < kLineBytes) return copy_short(from, bytes, to);
    for (std::int64_t i = 0; i < bytes - kLineBytes; i += kLineBytes) {
      hwy::Prefetch(ahead + i + kLineBytes);
      hwy::Prefetch(to + i + kStoreLookaheadBytes);
      copy_line(from + i, to + i);
    }
    hwy::Prefetch(to + bytes - kLineBytes + kStoreLookaheadBytes);
    copy_line(from + bytes - kLineBytes, to + bytes - kLineBytes);
  }

  void finish() {}

 private:
  Byte* to_;
};

/// Streaming stores help only for whole cache lines, so a line that several pieces share is
/// assembled in a buffer first. The partial lines at either end, which include bytes outside the
/// destination, get plain stores.
class StreamingWriter {
 public:
  /// `buffer` has a line of room on either side.
  StreamingWriter(Byte* to, Byte* buffer)
      : buffer_(buffer),
        to_(to),
        filled_(static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(to) % kLineBytes)),
        bytes_before_start_(filled_) {}

  HWY_INLINE void append(const Byte* from, std::int64_t bytes, const Byte* ahead) {
    if (bytes < kLineBytes) {
      copy_short(from, bytes, buffer_ + filled_);
      filled_ += bytes;
      if (filled_ < kLineBytes) return;
      flush_line();
      copy_line(buffer_ + kLineBytes, buffer_);
      filled_ -= kLineBytes;
      return;
    }
    std::int64_t i = 0;
    if (filled_ > 0) {
      copy_line(from, buffer_ + filled_);
      flush_line();
      i = kLineBytes - filled_;
      hwy::Prefetch(ahead + i);
    }
    for (; i + kLineBytes <= bytes; i += kLineBytes, to_ += kLineBytes) {
      hwy::Prefetch(ahead + i + kLineBytes - 1);
      stream_line(from + i, to_);
    }
    filled_ = bytes - i;
    if (filled_ > 0) copy_line(from + bytes - kLineBytes, buffer_ + filled_ - kLineBytes);
  }

  void finish() { std::memcpy(to_, buffer_ + bytes_before_start_, filled_ - bytes_before_start_); }

 private:
  HWY_INLINE void flush_line() {
    if (HWY_LIKELY(bytes_before_start_ == 0)) {
      stream_line(buffer_, to_);
    } else {
      std::memcpy(to_, buffer_ + bytes_before_start_, kLineBytes - bytes_before_start_);
    }
    to_ += kLineBytes - bytes_before_start_;
    bytes_before_start_ = 0;
  }

  Byte* buffer_;
  Byte* to_;                         ///< The first byte that has not been written.
  std::int64_t filled_;              ///< Bytes of the current line that are accounted for.
  std::int64_t bytes_before_start_;  ///< Those of them that lie before the destination.
};

HWY_INLINE void prefetch_from(const Piece& piece, std::int64_t first) {
  const auto* const data = static_cast<const Byte*>(piece.data);
  hwy::Prefetch(data);
  hwy::Prefetch(data + piece.bytes - 1);
  for (std::int64_t at = first; at < std::min(piece.bytes, kLongPieceBytes); at += kLineBytes) {
    hwy::Prefetch(data + at);
  }
}

/// `writer_at(address)` makes the writer of a row.
template <class MakeWriter>
HWY_INLINE void write_rows(std::span<const Piece> pieces, const PieceRows& to,
                           const MakeWriter& writer_at) {
  const std::int64_t count = std::ssize(pieces);
  const std::int64_t lookahead = lookahead_beyond_cache(to.bytes / to.pieces);
  for (const Piece& piece : pieces.first(std::min(lookahead, count))) prefetch_from(piece, 0);
  const std::int64_t run = to.pitch == to.bytes ? count : to.pieces;
  for (std::int64_t first = 0, offset = 0; first < count; first += run, offset += to.pitch) {
    auto writer = writer_at(static_cast<Byte*>(to.data) + offset);
    for (std::int64_t i = first; i < first + run; ++i) {
      const auto [from, bytes] = pieces[i];
      Piece ahead = pieces[std::min(i + lookahead, count - 1)];
      if (bytes > kLongPieceBytes) ahead = {advance(from, kLongPieceBytes), 1};
      // The writer prefetches only as much as it copies.
      prefetch_from(ahead, bytes);
      writer.append(static_cast<const Byte*>(from), bytes, static_cast<const Byte*>(ahead.data));
    }
    writer.finish();
  }
}

}  // namespace

void concatenate_pieces(std::span<const Piece> pieces, const PieceRows& to, bool streaming) {
  if (pieces.empty()) return;
  // The partial lines at the ends of a row are not streamed, and must be few beside the rest.
  if (kCanStream && streaming && (to.pitch == to.bytes || to.bytes >= kLongPieceBytes)) {
    alignas(kLineBytes) Byte buffer[3 * kLineBytes] = {};
    write_rows(pieces, to, [&](Byte* row) { return StreamingWriter(row, buffer + kLineBytes); });
  } else {
    write_rows(pieces, to, [](Byte* row) { return CachedWriter(row); });
  }
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::concatenate(std::span<const Piece> pieces, const PieceRows& to, bool streaming) {
  ASSAY_DISPATCH(concatenate_pieces)(pieces, to, streaming);
}
#endif
