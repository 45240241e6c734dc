// What most files include, compiled once in the quick preset. No other build sees it, so it hides
// no missing include.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <sstream>
#include <thread>
#include <variant>

#if __has_include(<fmt/format.h>)
#include <fmt/format.h>
#include <fmt/ranges.h>
#endif
