#include "bench/timing/timing_worker.hpp"

#include <CLI/CLI.hpp>

#include "backends/python/host.hpp"
#include "cli/commands.hpp"
#include "cli/registry.hpp"

namespace assay::cli {

Action define_timing_worker(CLI::App& command) {
  command.add_option_function<int>("--warm", WarmInterpreters::borrow);
  return [](Report& /*report*/) {
    bench::serve_timing_requests(registry(), define_ops);
    return 0;
  };
}

}  // namespace assay::cli
