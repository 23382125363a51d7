#include "harness/draw/model_sizes.hpp"

#include <algorithm>
#include <array>

namespace assay {
namespace {

/// Of BERT, Llama 2, T5, Mistral, GPT-2 as it is and padded, Llama 3, Qwen 2 and Gemma.
constexpr std::array kVocabularies{30522, 32000, 32000,  32128,  32768,  50257,
                                   50257, 50304, 128256, 128256, 151936, 256000};
/// Hidden and feed-forward sizes, and ImageNet's classes.
constexpr std::array kWidths{384,  512,  768,  896,  1000, 1024, 1280, 1536,  1600, 2048,
                             2560, 3072, 3584, 4096, 4096, 5120, 8192, 11008, 14336};
constexpr std::array kHeadSizes{32, 64, 64, 80, 96, 128, 128, 192, 256};
/// With CLIP's 77 tokens, and the 197 of a vision transformer.
constexpr std::array kBatches{8, 16, 16, 32, 64, 77, 128, 197, 256, 512, 512, 1024, 2048, 4096};
constexpr std::array kHeadCounts{2, 4, 8, 12, 16, 32};

/// Mostly the size itself, and otherwise one that just misses its fast path.
std::int64_t or_neighbour(Draw& draw, std::int64_t size) {
  return draw.percent(82) ? size : size + draw.one_of({-1, 1});
}

std::int64_t draw_element_budget(Draw& draw) {
  return std::int64_t{1} << (19 + draw.weighted({40, 30, 20, 10}));
}

/// One of `choices` that is at most `limit`, or else `limit`.
template <std::size_t kCount>
std::int64_t draw_within(Draw& draw, const std::array<int, kCount>& choices, std::int64_t limit) {
  const auto fitting = std::ranges::upper_bound(choices, limit) - choices.begin();
  return fitting == 0 ? std::max<std::int64_t>(limit, 1)
                      : or_neighbour(draw, choices.at(draw.between(0, fitting - 1)));
}

}  // namespace

Dims draw_model_extents(Draw& draw, int count) {
  if (count == 0) return {};
  const int kind = count <= 3 ? draw.weighted({35, 40, 10, 15}) : draw.weighted({5, 15, 70, 10});
  const std::int64_t features = or_neighbour(draw, kind == 0   ? draw.one_of(kVocabularies)
                                                   : kind == 1 ? draw.one_of(kWidths)
                                                   : kind == 2 ? draw.one_of(kHeadSizes)
                                                               : 1 << draw.between(8, 16));
  // Even a vocabulary gets 16 rows. The last kind crosses a round size with tiny ones.
  std::int64_t room =
      kind == 3 ? 3 : std::max<std::int64_t>(draw_element_budget(draw) / features, 17);
  Dims extents{features};
  for (int d = 1; d < count; ++d) {
    const std::int64_t extent = room <= 3                    ? draw.between(1, room)
                                : d == 1                     ? draw_within(draw, kBatches, room)
                                : d == 2 && draw.percent(50) ? draw_within(draw, kBatches, room)
                                                             : draw_within(draw, kHeadCounts, room);
    extents.push_back(extent);
    room = std::max<std::int64_t>(room / extent, 1);
  }
  std::reverse(extents.begin(), extents.end());
  if (draw.percent(kind == 3 ? 50 : 10)) draw.shuffle(extents);
  return extents;
}

ModelLookups draw_model_lookups(Draw& draw) {
  const std::int64_t budget = 2 * draw_element_budget(draw);
  const std::int64_t width =
      or_neighbour(draw, draw.one_of({16, 32, 64, 64, 128, 128, 128, 256, 768}));
  const std::int64_t batch = or_neighbour(draw, draw.one_of({128, 256, 512, 512, 1024, 2048}));
  return {draw_within(draw, std::array{100, 1000, 4096, 10000, 30522, 50257}, budget / width),
          width, batch,
          draw_within(draw, std::array{1, 2, 4, 8, 8, 16, 20, 32, 80}, budget / width / batch)};
}

}  // namespace assay
