#include <backcheck/plugin.h>

const BackcheckPlugin* backcheck_plugin(void) {
  static const BackcheckPlugin plugin = {BACKCHECK_ABI_VERSION + 1, NULL, 0};
  return &plugin;
}
