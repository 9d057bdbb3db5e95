#include "backends/cpu/launches.h"
#include "backends/cpu/tile_runner.h"

namespace tsrun::cpu {
namespace {

class MapLaunch : public Launch {
 public:
  MapLaunch(const MapKernel& kernel, ThreadPool& pool) : writer_(kernel.body, pool) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    writer_.run(inputs, nullptr, output);
  }

 private:
  RegionWriter writer_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const MapKernel& kernel, ThreadPool& pool) {
  return std::make_unique<MapLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
