// Seeded mutation of inputs. It needs no coverage: a mutant is kept for further mutation if the
// parser took it, or refused it with a message not seen before.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <backcheck/harness/draw.hpp>
#include <backcheck/harness/pattern.hpp>

namespace backcheck::fuzz {

/// `usual` times BACKCHECK_FUZZ_SCALE.
std::int64_t rounds(std::int64_t usual);
/// From BACKCHECK_FUZZ_SEED and the running test's name.
harness::Draw test_draw();

/// Runs `parse` on the samples, which it must take, and on their mutants, which it may refuse with
/// InvalidArgument and nothing else. `words` are spliced in, beside numbers and punctuation.
void fuzz_bytes(std::vector<std::string> samples, const std::vector<std::string>& words,
                std::int64_t usual_rounds, const std::function<void(const std::string&)>& parse);

/// Numbers at which sizes and indices break.
const std::vector<std::int64_t>& awkward_integers();

void expect_well_formed(const harness::Pattern& pattern);
std::string gzipped(const std::string& text);

}  // namespace backcheck::fuzz
