#include "selftest_in_python.hpp"

#include <backcheck/campaign/outputs.hpp>
#include <backcheck/campaign/request.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/subprocess.hpp>

namespace backcheck::cli {

using campaign::Status;
using Json = nlohmann::ordered_json;

Status selftest_in_python(const Json& flags, Json& results) {
  std::optional<harness::Subprocess> python;
  try {
    python.emplace(std::vector<std::string>{campaign::usual_python(), "-m", "backcheck._selftest",
                                            flags.dump()});
  } catch (const DeviceError&) {
    python.reset();
  }
  bool has_begun = false;
  while (const auto received = python ? python->channel().receive() : std::nullopt) {
    const Json message = Json::parse(*received);
    has_begun = true;
    if (message.contains("unknown")) {
      throw InvalidArgument("--only", "a name that `selftest --list` shows",
                            "'" + message["unknown"].get<std::string>() + "'");
    }
    if (message.contains("text")) {
      campaign::print(message["text"].get<std::string>());
      continue;
    }
    for (const char* part : {"faults", "correct"})
      results[part].insert(results[part].end(), message[part].begin(), message[part].end());
    return message["is_wrong"] == true ? Status::wrong : Status::held;
  }
  if (python && has_begun)
    throw DeviceError("the self-test in Python " + python->stop(std::chrono::seconds(5)));
  campaign::print("nonlinear operators: not hunted; they need backcheck and PyTorch in " +
                  campaign::usual_python() + ", or in BACKCHECK_PYTHON\n");
  return Status::machine_cannot;
}

}  // namespace backcheck::cli
