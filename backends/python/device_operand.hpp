#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>

#include "harness/case/call.hpp"

namespace assay {

/// What Python needs, beside its layout, to copy `view` to a device: the members of `Operand` in
/// python/assay/worker/device/operand_copy.py. `view` must be an operand of one of `calls`.
nlohmann::json describe_for_device(const TensorView& view, std::span<const Call* const> calls);

}  // namespace assay
