#include "kit/catalog.hpp"

#include <cstdio>
#include <list>
#include <string>

#include "kit/call.hpp"

namespace assay::zoo {
namespace {

struct Listing {
  const char* name;
  std::list<std::string> ops;
  ZooKernel zoo_kernel;
};

std::list<Listing>& listings() {
  static std::list<Listing> all;
  return all;
}

AssayStatus refuse(const AssayCall& call, AssayStatus status, const std::exception& reason) {
  std::snprintf(call.message, call.message_capacity, "%s", reason.what());
  return status;
}

AssayStatus run_call(const AssayCall* call) try {
  const auto& zoo_kernel = *static_cast<const ZooKernel*>(call->user_data);
  const KernelDefinition& definition = zoo_kernel.definition();
  CallReader reader(*call, zoo_kernel.claims().num_outputs == 1);
  AnyOp op = reader.read();
  definition.validate(op);
  if (definition.before) definition.before(op);
  std::visit([&](const auto& typed) { run(definition, typed); }, op);
  if (definition.after) definition.after(op);
  return ASSAY_OK;
} catch (const Decline& reason) {
  return refuse(*call, ASSAY_DECLINED, reason);
} catch (const std::exception& reason) {
  return refuse(*call, ASSAY_ERROR, reason);
}

std::vector<AssayKernel> declarations() {
  std::vector<AssayKernel> kernels;
  for (Listing& listing : listings()) {
    for (const std::string& op : listing.ops) {
      AssayKernel& kernel = kernels.emplace_back(listing.zoo_kernel.claims());
      kernel.op = op.c_str();
      kernel.run = run_call;
      kernel.name = listing.name;
      kernel.user_data = &listing.zoo_kernel;
    }
  }
  return kernels;
}

}  // namespace

void validate_all(AnyOp& op) {
  std::visit(
      [](const auto& typed) {
        validate(typed);
        if constexpr (requires { validate_values(typed); }) validate_values(typed);
      },
      op);
}

ZooKernel& add(const char* name, const char* ops) {
  Listing& listing = listings().emplace_back(Listing{name});
  for (std::string_view rest = ops; !rest.empty();) {
    const std::string& op = listing.ops.emplace_back(rest.substr(0, rest.find(' ')));
    rest.remove_prefix(std::min(op.size() + 1, rest.size()));
  }
  return listing.zoo_kernel;
}

}  // namespace assay::zoo

const AssayPlugin* assay_plugin() {
  static const std::vector<AssayKernel> kernels = assay::zoo::declarations();
  static const AssayPlugin plugin{ASSAY_PLUGIN_VERSION, static_cast<std::int32_t>(kernels.size()),
                                  kernels.data()};
  return &plugin;
}
