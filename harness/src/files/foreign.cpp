#include "files/foreign.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/core/error.hpp>

namespace backcheck::harness {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kTellingBytes = 512;

constexpr std::string_view kPyTorch =
    "this is PyTorch's, a pickle, which is never loaded; read it with torch.load, and save its "
    "tensors with numpy.savez";
constexpr std::string_view kSpreadsheet = "this is a spreadsheet or a document; save it as CSV";
constexpr std::string_view kTar = "this is a tar archive; unpack it first";
constexpr std::string_view kMatlab = "this is MATLAB's; save it as Matrix Market";
constexpr std::string_view kAnnex =
    "this is a git-annex pointer, not the data; fetch that with `git annex get`";
constexpr std::string_view kPage =
    "this is an HTML page, not the data; download the raw file, and not the page about it";
constexpr std::string_view kReply = "this is a server's error, not the data; download it again";

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view meaning;
};

constexpr std::array kSignatures{
    Signature{257, "ustar\0"sv, kTar}, Signature{257, "ustar  \0"sv, kTar},
    Signature{4, "1AY&SY", "this is packed by bzip2; unpack it first"},
    Signature{1, "7zXZ\0"sv, "this is packed by xz; unpack it first"},
    Signature{0, "\x28\xb5\x2f\xfd", "this is packed by zstd; unpack it first"},
    Signature{0, "7z\xbc\xaf", "this is packed by 7-Zip; unpack it first"},
    Signature{0, "MATLAB 5.0 MAT", kMatlab}, Signature{0, "MATLAB 7.3 MAT", kMatlab},
    Signature{0, "\x89HDF", "this is HDF5; save it as .npz"},
    Signature{0, "PAR1\x15", "this is Parquet; save it as CSV"},
    Signature{0, "ARROW1\0"sv, "this is Arrow or Feather; save it as CSV"},
    Signature{0, "\xd0\xcf\x11\xe0", kSpreadsheet},
    // The high half of its header's length, and the header's brace.
    Signature{4, "\0\0\0\0{"sv,
              "this is safetensors; read it with safetensors.numpy.load_file, and save its arrays "
              "with numpy.savez"},
    Signature{2, "\x8a\x0a\x6c\xfc\x9c\x46", kPyTorch},
    Signature{0, "\x80", "this is a pickle, which is never loaded"}};

/// How some text opens, in lower case.
struct Opening {
  std::string_view words;
  std::string_view meaning;
};

constexpr std::array kOpenings{
    Opening{"version https://git-lfs",
            "this is a Git LFS pointer, not the data; fetch that with `git lfs pull`"},
    Opening{"/annex/objects/", kAnnex},
    Opening{"<!doctype html", kPage},
    Opening{"<html", kPage},
    Opening{"<head>", kPage},
    Opening{"<!--", kPage},
    Opening{"<?xml", "this is XML, such as GraphML or a server's error, which is not read"},
    Opening{"<error>", kReply},
    Opening{"404: not found", kReply},
    Opening{"404 not found", kReply},
    Opening{"403 forbidden", kReply},
    Opening{"entry not found", kReply}};

}  // namespace

std::string why_foreign(std::string_view start) {
  start = start.substr(0, kTellingBytes);
  for (const auto& [offset, bytes, meaning] : kSignatures) {
    if (offset <= start.size() && start.substr(offset).starts_with(bytes)) {
      return std::string(meaning);
    }
  }
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  const std::string text = detail::lower_case(start);
  for (const auto& [words, meaning] : kOpenings) {
    if (text.starts_with(words)) return std::string(meaning);
  }
  const bool is_dvc = text.starts_with("outs:") && text.find("md5: ") != std::string::npos;
  return is_dvc ? "this is a DVC pointer, not the data; fetch that with `dvc pull`" : "";
}

void refuse_if_foreign(const std::filesystem::path& path) {
  const std::string why = why_foreign(first_bytes(path, kTellingBytes));
  if (!why.empty()) throw InvalidArgument(why);
}

void refuse_if_foreign_member(std::string_view name) {
  if (name.ends_with("/data.pkl")) throw InvalidArgument(std::string(kPyTorch));
  if (name == "[Content_Types].xml" || name == "META-INF/manifest.xml") {
    throw InvalidArgument(std::string(kSpreadsheet));
  }
}

std::string first_bytes(const std::filesystem::path& path, std::size_t count) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return "";
  std::string bytes(count, '\0');
  std::ifstream file(path, std::ios::binary);
  bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

}  // namespace backcheck::harness
