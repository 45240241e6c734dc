#include <dlfcn.h>
#include <fmt/format.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/float_mode.hpp>
#include <backcheck/harness/plugins.hpp>
#include <backcheck/harness/subprocess.hpp>
#include <backcheck/plugin.h>

namespace backcheck::harness {
namespace {

const BackcheckPlugin& open(const std::filesystem::path& library) {
  if (!std::filesystem::is_regular_file(library)) {
    throw InvalidArgument("there is no such file; give the path of a shared library");
  }
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw InvalidArgument(fmt::format("cannot be loaded: {}", ::dlerror()));
  const auto entry =
      reinterpret_cast<decltype(&backcheck_plugin)>(::dlsym(handle, "backcheck_plugin"));
  if (entry == nullptr) {
    throw InvalidArgument(
        "it does not export backcheck_plugin; use BACKCHECK_PLUGIN of <backcheck/kernel.hpp>, or "
        "define the function that <backcheck/plugin.h> declares");
  }
  const BackcheckPlugin* plugin = entry();
  if (plugin == nullptr) throw InvalidArgument("backcheck_plugin returned null");
  if (plugin->abi_version != BACKCHECK_ABI_VERSION) {
    throw InvalidArgument(fmt::format(
        "it has ABI version {}, and this backcheck loads version {}; build it again with this "
        "backcheck's headers",
        plugin->abi_version, BACKCHECK_ABI_VERSION));
  }
  if (plugin->kernel_count == 0 || plugin->kernels == nullptr) {
    throw InvalidArgument("it lists no kernels");
  }
  return *plugin;
}

}  // namespace

std::vector<Implementation> load_plugin(const std::filesystem::path& library,
                                        const Registry& registry) {
  const std::filesystem::path path = std::filesystem::absolute(library).lexically_normal();
  std::vector<Implementation> implementations;
  Registry so_far = registry;
  std::string place = library.string();
  try {
    const InFloatMode while_loading;
    const BackcheckPlugin& plugin = open(path);
    const FloatMode mode = current_float_mode();
    for (std::size_t i = 0; i < plugin.kernel_count; ++i) {
      place = fmt::format("{}: kernel {}", library.string(), i + 1);
      Implementation& added =
          implementations.emplace_back(in_float_mode(adapt(plugin.kernels[i], so_far), mode));
      added.summary = "from " + path.filename().string();
      added.hosting = {.worker_command = {this_program().string(), kPluginFlag, path.string()},
                       .flags = {kPluginFlag, path.string()}};
      so_far.add(added);
    }
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(place + ": " + error.what());
  }
  return implementations;
}

}  // namespace backcheck::harness
