// The table in which an extreme leaves its winners for the gradient, under `split` and `first`. A
// row has a word for each column: the number of winners, or the lowest winning entry as stored.
//
// Where most entries are in short rows, such a row is masked instead: its room is four planes of a
// byte for each column, and it touches only those that it needs. Under `split` the first has the
// numbers of winners. Each other has a bit for each of 8 entries. Then the gradient gathers a byte
// or two for an element, where it would gather the extreme and a word, and read its own row.
#pragma once

namespace backcheck::gpu {

inline constexpr int kMostMaskedEntries = 24;
/// A plan has each entry's rank in its masked row, or this.
inline constexpr unsigned kUnmaskedRank = 0xff;

}  // namespace backcheck::gpu
