// The plain kernels of embedding_bag and its gradients.
#include "kit/scatter.hpp"

namespace assay::zoo {
namespace {

/// Calls `visit(bag, entries)` for the bags from `begin` up to `end`.
template <class T, class Visit>
void for_each_bag(const Steps<T>& s, const Bags& bags, Index begin, Index end, Visit visit) {
  std::vector<Entry> entries;
  for (Index bag = begin; bag < end; ++bag) {
    entries.clear();
    s.append_entries(bags, bag, entries);
    visit(bag, entries);
  }
}

template <class T, class Op>
T sample_weight(const Op& op, const Entry& entry) {
  return op.per_sample_weights ? real_at(*op.per_sample_weights, entry.position) : 1;
}

/// One addend for each entry, in input order.
template <class T, class Op>
std::vector<Addend> addends_of(const Steps<T>& s, const Op& op) {
  std::vector<Addend> addends;
  for_each_bag(s, op.bags, 0, op.bags.count(), [&](Index bag, const std::vector<Entry>& entries) {
    const T share = s.divide(s, 1, s.bag_divisor(op.bags, bag, std::ssize(entries)));
    for (const Entry& entry : entries) {
      const T scale = op.mode == BagMode::Mean ? share : sample_weight<T>(op, entry);
      addends.push_back({entry.row, bag, scale});
    }
  });
  return addends;
}

template <class T>
void pool_max(const Steps<T>& s, const EmbeddingBag& op, Index bag,
              const std::vector<Entry>& entries) {
  const Table weight = table_of(op.weight);
  const Index count = std::ssize(entries);
  const Index width = weight.first.size;
  std::vector<T> matrix(count * width);
  std::vector<T> column(count);
  std::vector<T> result(width);
  for (Index r = 0; r < count; ++r) {
    s.load(s.row(weight, entries[r].row), matrix.data() + r * width);
  }
  const Line winners = s.row(table_of(op.max_indices), bag);
  for (Index c = 0; c < width; ++c) {
    Index row = -1;
    if (count > 0) {
      for (Index r = 0; r < count; ++r) column[r] = matrix[r * width + c];
      const Index best = s.winner(column);
      result[c] = column[best];
      row = entries[best].row;
    }
    if (op.max_indices.data != nullptr) store_integer(winners.dtype, winners.at(c), row);
  }
  s.store(result.data(), s.row(table_of(op.output), bag));
}

template <class T>
void pool_sum(const Steps<T>& s, const EmbeddingBag& op, Index bag,
              const std::vector<Entry>& entries, std::vector<ScaledRow<T>>& rows) {
  const Table weight = table_of(op.weight);
  rows.clear();
  for (const Entry& entry : entries) {
    rows.push_back({s.row(weight, entry.row), sample_weight<T>(op, entry)});
  }
  const Index divisor =
      op.mode == BagMode::Mean ? s.bag_divisor(op.bags, bag, std::ssize(entries)) : 1;
  s.pool(s, rows, divisor, s.row(table_of(op.output), bag));
}

void write_offset2bag(const Bags& bags, const OutputView& out) {
  Index position = 0;
  for (Index bag = 0; bag < bags.count(); ++bag) {
    for (const Index end = bags.start(bag + 1); position < end; ++position) {
      set_integer(out, position, bag);
    }
  }
  for (; position < out.sizes[0]; ++position) set_integer(out, position, -1);
}

/// Max mode: each column of the gradient is scattered by its own column of winners.
template <class T>
void scatter_to_winners(const Steps<T>& s, const EmbeddingBagBackward& op) {
  std::vector<Addend> addends;
  for (Index c = 0; c < op.grad.sizes[1]; ++c) {
    const Line winners = line_of(slice_at(*op.max_indices, 1, c));
    addends.clear();
    for (Index bag = 0; bag < winners.size; ++bag) {
      const Index row = load_integer(winners.dtype, winners.at(bag));
      if (row >= 0) addends.push_back({row, bag});
    }
    sort_addends(addends);
    scatter(s, addends, table_of(slice_at(op.grad, 1, c)), table_of(slice_at(op.grad_weight, 1, c)),
            op.num_weights);
  }
}

template <class T>
void divide_by_frequency(const Steps<T>& s, std::vector<Addend>& sorted) {
  for (auto first = sorted.begin(); first != sorted.end();) {
    auto last = first;
    while (last != sorted.end() && last->target == first->target) ++last;
    const Index frequency = last - first;
    for (; first != last; ++first) first->scale = s.divide(s, first->scale, frequency);
  }
}

}  // namespace

// The integer outputs have no data if the kernel claims only the first output.
void run(const KernelDefinition& definition, const EmbeddingBag& op) {
  if (op.offset2bag.data != nullptr) write_offset2bag(op.bags, op.offset2bag);
  if (op.bag_size.data == nullptr && op.output.numel() == 0) return;
  definition.with_steps(op.weight.dtype, [&]<class T>(const Steps<T>& s) {
    s.grid(op.bags.count(), [&](Index begin, Index end) {
      std::vector<ScaledRow<T>> rows;
      for_each_bag(s, op.bags, begin, end, [&](Index bag, const std::vector<Entry>& entries) {
        if (op.bag_size.data != nullptr) set_integer(op.bag_size, bag, std::ssize(entries));
        if (op.output.sizes[1] == 0) return;
        op.mode == BagMode::Max ? pool_max(s, op, bag, entries)
                                : pool_sum(s, op, bag, entries, rows);
      });
    });
  });
}

void run(const KernelDefinition& definition, const EmbeddingBagBackward& op) {
  definition.with_steps(op.grad.dtype, [&](const auto& s) {
    if (op.mode == BagMode::Max) return scatter_to_winners(s, op);
    std::vector<Addend> addends = addends_of(s, op);
    sort_addends(addends);
    if (op.scale_grad_by_freq) divide_by_frequency(s, addends);
    scatter(s, addends, table_of(op.grad), table_of(op.grad_weight), op.num_weights);
  });
}

void run(const KernelDefinition& definition, const EmbeddingBagSparseBackward& op) {
  definition.with_steps(op.grad.dtype, [&]<class T>(const Steps<T>& s) {
    const std::vector<Addend> addends = addends_of(s, op);
    set_integer(op.count, 0, std::ssize(addends));
    const Table grad = table_of(op.grad);
    const Table values = table_of(op.values);
    s.grid(op.rows.sizes[0], [&](Index begin, Index end) {
      std::vector<T> row(grad.first.size);
      for (Index i = begin; i < end; ++i) {
        const bool used = i < std::ssize(addends);
        set_integer(op.rows, i, used ? addends[i].target : 0);
        if (used) s.load(s.row(grad, addends[i].source), row.data());
        for (T& v : row) v = used ? v * T(addends[i].scale) : 0;
        s.store(row.data(), s.row(values, i));
      }
    });
  });
}

void run(const KernelDefinition& definition, const EmbeddingBagPerSampleWeightsBackward& op) {
  definition.with_steps(op.weight.dtype, [&]<class T>(const Steps<T>& s) {
    std::vector<T> dots(op.bags.indices.numel());
    const Table weight = table_of(op.weight);
    s.grid(op.bags.count(), [&](Index begin, Index end) {
      std::vector<T> grad(weight.first.size);
      std::vector<T> row(weight.first.size);
      for_each_bag(s, op.bags, begin, end, [&](Index bag, const std::vector<Entry>& entries) {
        s.load(s.row(table_of(op.grad), bag), grad.data());
        for (const Entry& entry : entries) {
          s.load(s.row(weight, entry.row), row.data());
          dots[entry.position] = s.dot(s, grad, row);
        }
      });
    });
    s.write(dots, op.grad_per_sample_weights);
  });
}

}  // namespace assay::zoo
