#pragma once

#include "tools/test/cases.h"

namespace tsrun {

/// Whether `folder` is laid out as ONNX's own tests are: a model beside folders test_data_set_N.
bool is_onnx_test(const std::string& folder);

TestSuite read_onnx_suite(const std::string& folder);

/// The case in one of those folders: input_N.pb and output_N.pb, by name or else in order.
TestCase read_onnx_case(const std::string& folder, const Graph& graph);

}  // namespace tsrun
