#include "ops/declared/catalogue.hpp"

#include <ranges>

#include "ops/declared/declared_op.hpp"
#include "ops/declared/define.hpp"

namespace assay::ops::declared {
namespace {

/// One JSON object on each line.
constexpr std::string_view kDescriptions =
#include "catalogue.inc"
    ;

}  // namespace

Catalogue::Catalogue()
    : session_(std::make_shared<DefinitionSession>(kCataloguePath, KernelOptions{})) {}

OpSet Catalogue::added_to(OpSet built_in) {
  std::vector<nlohmann::json> descriptions;
  std::set<std::string> names;
  for (const auto line : std::views::split(kDescriptions, '\n')) {
    if (line.empty()) continue;
    const auto& each = descriptions.emplace_back(nlohmann::json::parse(line.begin(), line.end()));
    entries_.push_back({each.at("name"), each.at("family"), each.at("summary"),
                        each.at("signature"), each.at("where"), each.at("definition")});
    names.insert(entries_.back().name);
  }
  for (const nlohmann::json& described : descriptions) {
    if (built_in.try_find(described.at("name").get<std::string>()) != nullptr) continue;
    OpFamily family = make_family(described, session_, names);
    for (const std::shared_ptr<Op>& op : family.ops) {
      op->is_in_catalogue = true;
      dynamic_cast<DeclaredOp&>(*op).source = described.at("source");
    }
    built_in.add(std::move(family));
  }
  return built_in;
}

void Catalogue::set_options(const KernelOptions& options) { session_->set_options(options); }

}  // namespace assay::ops::declared
