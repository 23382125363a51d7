#include "bench/timing/timing_worker.hpp"

#include "cli/commands.hpp"
#include "cli/registry.hpp"

namespace assay::cli {

Action define_timing_worker(CLI::App& /*command*/) {
  return [](Report& /*report*/) {
    bench::serve_timing_requests(registry(), define_ops);
    return 0;
  };
}

}  // namespace assay::cli
