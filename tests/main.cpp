#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // The tests neither read nor fill the user's caches, and ignore the user's choice of device.
  setenv("TSRUN_CACHE_DIR", "", 1);
  setenv("POCL_CACHE_DIR", TSRUN_BINARY_DIR "/pocl-cache", 0);
  unsetenv("TSRUN_DEVICE");
  unsetenv("GITHUB_ACTIONS");
  return doctest::Context(argc, argv).run();
}
