#pragma once

#include "formats/export/net.h"
#include "ir/composites/forest.h"

namespace tsrun::exporting {

/// For TreeEnsembleRegressor, which all runtimes have. Its result is float32.
Attributes regressor_attributes(const Forest& forest, DType features);

/// For TreeEnsemble on float64.
Attributes ensemble_attributes(const Forest& forest);

}  // namespace tsrun::exporting
