#include "kernels/cpu/isa.h"

#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

TEST_CASE("the best instruction set is used unless another is chosen") {
  CHECK((current_isa() == available_isas().back()));
  CHECK_FALSE(use_isa("mmx"));
  CHECK((current_isa() == available_isas().back()));
}

TEST_CASE("each instruction set has its own loops") {
  std::vector<std::string_view> names;
  std::vector<MapLoop> loops;
  on_every_isa([&] {
    const MapLoop loop = find_map_loop(Scalar::Add, DType::Float32, DType::Float32);
    CHECK(std::count(loops.begin(), loops.end(), loop) == 0);
    loops.push_back(loop);
    names.push_back(current_isa());
  });
  CHECK(names == available_isas());
}

}  // namespace
}  // namespace tsrun::cpu::testing
