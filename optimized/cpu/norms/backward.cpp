// The gradients of rms_norm and layer_norm. With y the normalised row and g = grad_out * weight:
//
//   grad_self   = (g - mean(g) - y mean(g y)) * scale, without mean(g) for rms_norm
//   grad_weight = the sum over rows of grad_out * y
//   grad_bias   = the sum over rows of grad_out

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "norms/backward.cpp"
#include <hwy/foreach_target.h>

#include <bit>

#include "assay/elements.hpp"
#include "assay/ops/norm.hpp"
#include "base/parallel.hpp"
#include "base/streaming.hpp"
#include "dense/scratch.hpp"
#include "norms/measure-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// The most rows that are added up one after another.
constexpr std::int64_t kChainRows = 64;

/// Rows are cut into parts by the shape alone. Each part has its own sums over its rows, which are
/// added up in order at the end, so the thread count changes no bit. Sums that pass to another core
/// take as long as several rows do.
std::int64_t count_parts(std::int64_t rows, std::int64_t length) {
  constexpr std::int64_t kMostParts = 64, kFewestRows = 16, kFewestElements = 8 << 10;
  const auto root = static_cast<std::int64_t>(std::sqrt(4 * static_cast<double>(rows)));
  const std::int64_t most =
      std::min({kMostParts, root, rows / kFewestRows, rows * length / kFewestElements});
  // A power of two divides evenly among the usual thread counts.
  return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
}

template <class T, NormKind kKind>
class Backward {
 public:
  explicit Backward(const NormBackward& op)
      : op_(op),
        length_(op.self.sizes[op.self.rank() - 1]),
        rows_(op.self.numel() / length_),
        parts_(count_parts(rows_, length_)),
        sums_size_(op.weight || op.bias ? sums_before(length_) : 0),
        is_large_(outgrows_cache(3 * rows_ * length_ * std::int64_t{sizeof(T)})),
        weight_(op.weight, B::kLength),
        measurer_(length_, op.eps, weight_) {}

  void run() const {
    Scratch scratch;
    R* const sums = reinterpret_cast<R*>(scratch.reserve(parts_ * sums_size_ * sizeof(R)));
    // A 16-bit element takes as long as an f32 one.
    const std::int64_t row_bytes = 4 * length_ * std::int64_t{sizeof(R)};
    const int threads = threads_for(rows_ * row_bytes);
    Targets targets(op_);
    if (is_better_by_columns(threads)) {
      const std::vector<InputRow<T>> rows = measure_all(threads, row_bytes);
      parallel_for_columns(length_, threads, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
        run_parts({.measured = rows.data(), .begin = begin, .end = end}, 0, parts_, sums);
        write_totals(sums, begin, end, targets);
      });
    } else {
      parallel_for(parts_, threads, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
        Queue queue(measurer_, op_.self, &op_.grad_out, first_row_of(begin), first_row_of(end));
        run_parts({.queue = &queue, .end = length_}, begin, end, sums);
      });
      parallel_for_columns(length_,
                           threads_for((parts_ - 1) * sums_size_ * std::int64_t{sizeof(R)}),
                           [&](std::int64_t begin, std::int64_t end)
                               HWY_ATTR { write_totals(sums, begin, end, targets); });
    }
    if (is_large_) hwy::FlushStream();
    targets.commit();
  }

 private:
  using B = Block<T>;
  using R = Real<T>;
  using Measurer = RowMeasurer<T, kKind, true>;
  using Queue = RowQueue<Measurer>;
  static constexpr bool kIsLayer = kKind == NormKind::Layer;
  /// Each block of columns has its sums for the weight, and in layer_norm then those for the bias.
  /// The block that overlaps has a place of its own.
  static constexpr std::int64_t kKinds = kIsLayer ? 2 : 1;
  static constexpr std::int64_t sums_before(std::int64_t column) {
    return kKinds * round_up(column, B::kLength);
  }

  /// One thread's columns, and where it gets its rows: from `queue`, or else from `measured`.
  struct Share {
    Queue* queue = nullptr;
    const InputRow<T>* measured = nullptr;
    std::int64_t begin = 0;
    std::int64_t end;
  };

  /// Writes the blocks of one stretch of grad_self, and adds their terms to any `sums`.
  struct Writer {
    HWY_INLINE void write(std::int64_t i, std::int64_t place, bool streams) const {
      const B upstream = B::at(grad + i), factor = B::at(weight + i);
      const B y = normalised<kKind>(B::at(x + i), terms);
      const B g = kIsLayer ? upstream.times_plus(factor, B::all(terms.level)) : upstream * factor;
      (y.times_plus(B::all(terms.slope), g) * B::all(terms.scale)).write(out + i, streams);
      if (HWY_UNLIKELY(sums == nullptr)) return;
      R* const of_weight = sums + kKinds * place;
      upstream.times_plus(y, B::of_lanes(of_weight)).keep_lanes(of_weight);
      R* const of_bias = of_weight + B::kLength;
      if (kIsLayer) (upstream + B::of_lanes(of_bias)).keep_lanes(of_bias);
    }

    const T *x, *grad, *weight;
    T* out;
    R* sums;
    RowTerms<R> terms;
  };

  /// The gradients of the weight and the bias.
  struct Targets {
    explicit Targets(const NormBackward& op) {
      if (op.weight) rows[0] = cursors[0].emplace(op.grad_weight, B::kLength).template target<T>(0);
      if (op.bias) rows[1] = cursors[1].emplace(op.grad_bias, B::kLength).template target<T>(0);
    }
    void commit() {
      for (std::optional<RowCursor>& cursor : cursors) {
        if (cursor) cursor->commit(0);
      }
    }

    std::array<std::optional<RowCursor>, 2> cursors;
    std::array<T*, 2> rows{};  ///< Null for one that is absent.
  };

  struct Worker : Share {
    RowCursor out;
    bool streams;
  };

  std::int64_t first_row_of(std::int64_t part) const { return rows_ * part / parts_; }

  /// That reads each row twice, and mostly on two cores, so it pays only where threads would idle.
  bool is_better_by_columns(int threads) const {
    constexpr std::int64_t kFewestColumns = 2 << 10, kFewestElements = 128 << 10;
    const auto is_buffered = [](const auto& view) {
      return RowCursor(view, B::kLength).is_buffered();
    };
    return threads >= 2 * parts_ && length_ >= kFewestColumns &&
           rows_ * length_ >= kFewestElements && !is_buffered(op_.self) &&
           !is_buffered(op_.grad_out) && !is_buffered(op_.grad_self);
  }

  std::vector<InputRow<T>> measure_all(int threads, std::int64_t row_bytes) const {
    RowCursor self(op_.self, B::kLength, rows_), grad_out(op_.grad_out, B::kLength, rows_);
    std::vector<InputRow<T>> rows(rows_);
    for (std::int64_t row = 0; row < rows_; ++row)
      rows[row] = {self.read<T>(row), grad_out.read<T>(row)};
    if (shares_columns(rows_, threads, row_bytes / 2)) {
      for (InputRow<T>& row : rows) measurer_.measure_in_parallel(row, threads);
      return rows;
    }
    parallel_for(rows_, threads, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
      for (std::int64_t row = begin; row < end; ++row) {
        measurer_.sum(rows[row]);
        measurer_.finish(rows[row]);
      }
    });
    return rows;
  }

  void run_parts(const Share& share, std::int64_t begin, std::int64_t end, R* sums) const {
    Worker worker{share, RowCursor(op_.grad_self, B::kLength, first_row_of(end)), false};
    worker.streams = is_large_ && kCanStream<T> && worker.out.has_whole_lines();
    const int depth = std::bit_width<std::uint64_t>((divide_up(rows_, parts_) - 1) / kChainRows);
    Scratch scratch;
    R* const spare = reinterpret_cast<R*>(scratch.reserve(depth * sums_size_ * sizeof(R)));
    for (std::int64_t part = begin; part < end; ++part)
      run_rows(worker, first_row_of(part), first_row_of(part + 1), sums + part * sums_size_, spare);
  }

  /// Sets `sums` to those of rows [begin, end). Each halving takes one set of sums from `spare`.
  void run_rows(Worker& worker, std::int64_t begin, std::int64_t end, R* sums, R* spare) const {
    if (sums_size_ > 0 && end - begin > kChainRows) {
      const std::int64_t middle = begin + (end - begin) / 2;
      run_rows(worker, begin, middle, sums, spare);
      run_rows(worker, middle, end, spare, spare + sums_size_);
      return add_sums(spare, sums, worker.begin, worker.end);
    }
    if (sums_size_ > 0)
      std::fill(sums + sums_before(worker.begin), sums + sums_before(worker.end), R{0});
    for (std::int64_t index = begin; index < end; ++index) {
      const InputRow<T>& row = worker.queue ? worker.queue->front() : worker.measured[index];
      T* const out = worker.out.template target<T>(index);
      const auto writer_at = [&](std::int64_t column) {
        return Writer{row.x + column,
                      row.grad + column,
                      weight_.from(column),
                      out + column,
                      sums_size_ > 0 ? sums + kKinds * column : nullptr,
                      row.terms};
      };
      const std::int64_t done =
          worker.queue ? worker.queue->pop(length_, worker.streams, writer_at) : worker.begin;
      if (done < worker.end) write_columns<T>(done, worker.end, worker.streams, writer_at);
      worker.out.commit(index);
    }
  }

  /// For columns [begin, end).
  static void add_sums(const R* from, R* to, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = sums_before(begin), stop = sums_before(end); i < stop; i += B::kLength)
      (B::of_lanes(to + i) + B::of_lanes(from + i)).keep_lanes(to + i);
  }

  /// Adds up the parts of columns [begin, end), and writes them to the gradients.
  void write_totals(R* sums, std::int64_t begin, std::int64_t end, const Targets& targets) const {
    for (std::int64_t part = 1; sums_size_ > 0 && part < parts_; ++part)
      add_sums(sums + part * sums_size_, sums, begin, end);
    for (std::int64_t kind = 0; kind < kKinds; ++kind) {
      T* const out = targets.rows[kind];
      for (std::int64_t i = begin; out != nullptr && i < end; i += B::kLength)
        B::of_lanes(sums + kKinds * i + kind * B::kLength)
            .write(out + std::min(i, end - B::kLength));
    }
  }

  const NormBackward& op_;
  std::int64_t length_;
  std::int64_t rows_;
  std::int64_t parts_;
  std::int64_t sums_size_;  ///< Of one part.
  bool is_large_;
  Coefficients<T> weight_;
  Measurer measurer_;
};

}  // namespace

void norm_backward(const NormBackward& op) {
  visit_float(op.self.dtype, [&]<class T>(T) {
    if (op.kind == NormKind::Rms) return Backward<T, NormKind::Rms>(op).run();
    Backward<T, NormKind::Layer>(op).run();
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

void run(const NormBackward& op) {
  validate(op);
  if (op.self.numel() > 0) return ASSAY_DISPATCH(norm_backward)(op);
  for (std::int64_t i = 0; op.weight && i < op.weight->numel(); ++i) set_real(op.grad_weight, i, 0);
  for (std::int64_t i = 0; op.bias && i < op.bias->numel(); ++i) set_real(op.grad_bias, i, 0);
}

}  // namespace assay::cpu
#endif
