#pragma once

#include "indexed/row_team.cuh"
#include "indexed/scatter.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// One team would be slow on a row with many entries. So the sorted entries are cut into chunks,
/// and each chunk that lies wholly within one row is added up first, by a team of its own.
inline constexpr int kChunk = 64;

/// The key that all entries of the chunk at `entries` have, and otherwise `none`.
ASSAY_DEVICE std::int64_t key_of_chunk(const Entry* entries, bool wanted, std::int64_t none) {
  std::int64_t first = none, last = none;
  load_if(wanted, &entries[0].key, first);
  load_if(wanted, &entries[kChunk - 1].key, last);
  return first == last ? first : none;
}

/// Adds up one lane's pack of the rows of a gradient that some sorted entries name.
template <class Format>
struct EntrySums {
  using Real = typename Format::Real;
  /// Most rows have few entries, so more teams help more than more rows in flight for each.
  using Sum = RowSum<Format, kRowsInFlight / 2>;
  using Partial = typename Sum::Partial;

  /// If `of_chunks`, the `range` is a chunk or empty, and the sum goes to that chunk's Partial too.
  ASSAY_DEVICE Sum add_up(const RowTeam& team, Range range, const Matrix& grad,
                          const Span<Pack<Format>::kWidth>& span, Access access) const {
    const std::int64_t first_chunk = divide_up(range.begin, kChunk);
    const std::int64_t chunks =
        of_chunks || range.end / kChunk < first_chunk ? 0 : range.end / kChunk - first_chunk;
    const auto loose = static_cast<int>(range.end - range.begin - chunks * kChunk);
    Sum sum;
    ASSAY_NO_UNROLL
    for (int done = 0; any_lane(done < loose); done += team.lanes) {
      const std::int64_t own = range.begin + done + team.lane;
      const Term term = term_of(own < first_chunk * kChunk ? own : own + chunks * kChunk,
                                done + team.lane < loose);
      sum.add(team, team.batch_size(loose - done), term.row, terms != nullptr,
              static_cast<Real>(term.factor), grad, span, access);
    }
    store_if(of_chunks && loose > 0 && span.held != 0, partials + first_chunk * packs,
             sum.partial());
    for (std::int64_t chunk = first_chunk; chunk < first_chunk + chunks; ++chunk) {
      Partial partial{};
      load_if(span.held != 0, partials + chunk * packs, partial);
      sum.merge(partial);
    }
    return sum;
  }

  ASSAY_DEVICE Term term_of(std::int64_t position, bool wanted) const {
    Term term{Lookups::kNoRow, 0};
    load_if(wanted, &entries[position].source, term.row);
    if (terms != nullptr) load_if(wanted, terms + term.row, term);
    return term;
  }

  const Entry* entries;
  const Term* terms;   ///< As in ScatterSources.
  Partial* partials;   ///< This lane's, in the first chunk.
  std::int64_t packs;  ///< The Partials of a chunk.
  bool of_chunks;
};

}  // namespace assay::cuda::ASSAY_BACKEND
