// rms_norm and layer_norm. A row is read from memory once, for its sums, and then from the cache.

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "norms/forward.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "assay/ops/norm.hpp"
#include "base/parallel.hpp"
#include "base/streaming.hpp"
#include "norms/measure-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// A row whose ends share cache lines with its neighbours is streamed only if it is this long.
constexpr std::int64_t kStreamedRowBytes = 2 << 10;

template <class T, NormKind kKind>
class Forward {
 public:
  explicit Forward(const Norm& op)
      : op_(op),
        length_(op.self.sizes[op.self.rank() - 1]),
        rows_(op.self.numel() / length_),
        is_large_(outgrows_cache(2 * rows_ * length_ * std::int64_t{sizeof(T)})),
        weight_(op.weight, B::kLength),
        bias_(op.bias, B::kLength),
        measurer_(length_, op.eps, weight_) {}

  void run() const {
    // A 16-bit element takes as long as an f32 one.
    const std::int64_t row_bytes = 2 * length_ * std::int64_t{sizeof(Real<T>)};
    const int threads = threads_for(rows_ * row_bytes);
    if (shares_columns(rows_, threads, row_bytes)) {
      run_by_columns(threads_for(row_bytes));
    } else {
      parallel_for(rows_, threads,
                   [&](std::int64_t begin, std::int64_t end) HWY_ATTR { run_rows(begin, end); });
    }
    if (is_large_) hwy::FlushStream();
  }

 private:
  using B = Block<T>;
  using Measurer = RowMeasurer<T, kKind, false>;
  using Queue = RowQueue<Measurer>;
  static constexpr std::int64_t kPerLine = kNormLineBytes / sizeof(T);
  static constexpr std::int64_t kEndLength = std::max(kPerLine, B::kLength);

  /// Writes the blocks of one stretch.
  struct Writer {
    HWY_INLINE void write(std::int64_t i, std::int64_t /*place*/, bool streams) const {
      const B y = normalised<kKind>(B::at(x + i), terms), factor = B::at(weight + i);
      (kKind == NormKind::Layer ? y.times_plus(factor, B::at(bias + i)) : y * factor)
          .write(out + i, streams);
    }

    const T *x, *weight, *bias;
    T* out;
    RowTerms<Real<T>> terms;
  };

  bool may_stream(const RowCursor& out) const {
    return is_large_ && kCanStream<T> && !out.is_buffered() &&
           (length_ * std::int64_t{sizeof(T)} >= kStreamedRowBytes || out.has_whole_lines());
  }

  void run_rows(std::int64_t begin, std::int64_t end) const {
    Queue queue(measurer_, op_.self, nullptr, begin, end);
    RowCursor out(op_.out, B::kLength, end);
    const bool streams = may_stream(out);
    for (std::int64_t row = begin; row < end; ++row) {
      write(queue.front(), out.target<T>(row), 0, length_, streams, &queue);
      out.commit(row);
    }
  }

  void run_by_columns(int threads) const {
    RowCursor self(op_.self, B::kLength, rows_), out(op_.out, B::kLength, rows_);
    const bool streams = may_stream(out);
    for (std::int64_t index = 0; index < rows_; ++index) {
      InputRow<T> row{self.read<T>(index)};
      measurer_.measure_in_parallel(row, threads);
      T* const target = out.target<T>(index);
      parallel_for_columns(length_, threads, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
        write(row, target, begin, end, streams, nullptr);
      });
      out.commit(index);
    }
  }

  /// Writes columns [begin, end) of a row. With a `queue`, it also pops that row.
  HWY_INLINE void write(const InputRow<T>& row, T* out, std::int64_t begin, std::int64_t end,
                        bool streams, Queue* queue) const {
    const auto writer_at = [&](std::int64_t column) {
      return Writer{row.x + column, weight_.from(column), bias_.from(column), out + column,
                    row.terms};
    };
    // Only whole cache lines are streamed.
    std::int64_t first = begin, stop = end;
    if (streams) {
      first += std::int64_t(-reinterpret_cast<std::uintptr_t>(out + begin) / sizeof(T) % kPerLine);
      stop -= (end - first) % kEndLength;
      if (first > begin) write_end(begin, first, begin, writer_at);
      // Otherwise the store of this line would wait for memory, and hold up all that follow.
      if (stop < end) __builtin_prefetch(out + end - 1, 1);
    }
    std::int64_t done = first;
    if (queue != nullptr) {
      done += queue->pop(stop - first, streams,
                         [&](std::int64_t column) { return writer_at(first + column); });
    }
    if (done < stop) write_columns<T>(done, stop, streams, writer_at);
    if (stop < end) write_end(stop, end, end - kEndLength, writer_at);
  }

  /// Writes just columns [begin, end), which lie within kEndLength of `window`. A block that
  /// overlapped a streamed line would make the processor fetch that line.
  template <class WriterAt>
  static HWY_NOINLINE void write_end(std::int64_t begin, std::int64_t end, std::int64_t window,
                                     const WriterAt& writer_at) {
    std::array<T, kEndLength> buffer;
    Writer writer = writer_at(window);
    T* const out = std::exchange(writer.out, buffer.data());
    for (std::int64_t i = 0; i < kEndLength; i += B::kLength) writer.write(i, i, false);
    std::copy(buffer.data() + (begin - window), buffer.data() + (end - window),
              out + (begin - window));
  }

  const Norm& op_;
  std::int64_t length_;
  std::int64_t rows_;
  bool is_large_;
  Coefficients<T> weight_;
  Coefficients<T, true> bias_;
  Measurer measurer_;
};

}  // namespace

void norm(const Norm& op) {
  visit_float(op.self.dtype, [&]<class T>(T) {
    if (op.kind == NormKind::Rms) return Forward<T, NormKind::Rms>(op).run();
    Forward<T, NormKind::Layer>(op).run();
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

void run(const Norm& op) {
  validate(op);
  if (op.out.numel() > 0) ASSAY_DISPATCH(norm)(op);
}

}  // namespace assay::cpu
#endif
