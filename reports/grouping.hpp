#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

namespace assay::reports {

/// Splits `items` by `key_of`, into pairs of a key and its items. Keys keep the order in which they
/// first appear, because the order of ops and workloads is chosen by those who list them.
template <class Item, class KeyOf>
auto group_by(const std::vector<Item>& items, KeyOf key_of) {
  using Key = std::remove_cvref_t<std::invoke_result_t<KeyOf, const Item&>>;
  std::vector<std::pair<Key, std::vector<Item>>> groups;
  std::map<Key, std::size_t> positions;
  for (const Item& item : items) {
    const auto [position, is_new] = positions.emplace(std::invoke(key_of, item), groups.size());
    if (is_new) groups.emplace_back(position->first, std::vector<Item>{});
    groups[position->second].second.push_back(item);
  }
  return groups;
}

template <class Item>
void add_if_absent(std::vector<Item>& items, const Item& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

/// The values that `key_of` takes, in the order in which they first appear.
template <class Item, class KeyOf>
auto distinct(const std::vector<Item>& items, KeyOf key_of) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<KeyOf, const Item&>>> keys;
  for (const Item& item : items) add_if_absent(keys, std::invoke(key_of, item));
  return keys;
}

}  // namespace assay::reports
