#include "ops/declared/signature.hpp"

#include <gmock/gmock.h>

#include "ops/declared/sizes.hpp"
#include "system/usage_error.hpp"

namespace assay::ops::declared {
namespace {

using testing::HasSubstr;

struct Mistake {
  std::string signature, where;
  std::string at;  ///< The text from the caret on starts with this.
  std::string advice;
};

TEST(Signature, AMistakeGetsACaretAndAFix) {
  const std::string plain = "x[m, n] -> out[m, n]";
  const std::vector<Mistake> mistakes{
      {"x[m, n -> out[m]", "", "->", "expected ',' or ']'"},
      {"x[m n] -> out[m]", "", "n]", "expected ','"},
      {"x, y[m] -> out[m]", "", ", y", "x[m, n] for a tensor"},
      {"x[m]", "", "", "expected '->'"},
      {"x: float32[m] -> out: f32[m]", "", "float32", "Did you mean 'f32'"},
      {"x: Tensor[m] -> out[m]", "", "Tensor", "leave out"},
      {"x[m], t: indx(m)[m] -> out[m]", "", "indx", "Did you mean 'index'"},
      {"x[..., d] -> out[d]", "", "...", "*batch"},
      {"x[*a, *b] -> out[*a]", "", "b]", "at most one"},
      {"x[*batch, d] -> out[batch, d]", "", "batch, d]", "with a * everywhere"},
      {"x[rows, d] -> out[row, d]", "", "row, d]", "Did you mean 'rows'"},
      {"x[2h] -> out[h]", "", "h]", "write '*'"},
      {"x[n] -> out[n/2]", "", "/2", "Write //"},
      {"x[n] -> x[n]", "", "x[n]", "x[...]!"},
      {"x[n], eps: float -> out[n]", "", "->", "a default"},
      {"x[n], mode: str in (a, b) -> out[n]", "", "a, b", "in quotes"},
      {"x[n], s: int in 1, 2 -> out[n]", "", "1, 2", "tuple"},
      {"x[n], s: int = 1.5 -> out[n]", "", "1.5", "whole number"},
      {"x[n], s: float = 2 -> out[s]", "", "s: float", "must be an int"},
      {"x[n], t: index(n, pad)[n] -> out[n]", "", "pad", "pad: int = -100"},
      {"x: i8[n] -> out[n]", "", "out", "out: f32[...]"},
      {"x[n], q: i8 range(0, 200)[n] -> out[n]", "", "q:", "-128 to 127"},
      {"x[n], t: f32 index(n)[n] -> out[n]", "", "t:", "i32 or i64"},
      {"x[n], y[n]?! -> out[n]", "", "y[n]", "cannot be optional"},
      {"x[n], n[n] -> out[n]", "", "n[n]", "both a tensor and a dim"},
      {"x[n] -> out[n - n]", "", "out", "at least 1"},
      {plain, "n % 8 = 0", "= 0", "write '=='"},
      {plain, "m > 1 && n > 1", "&&", "write 'and'"},
      {plain, "nn > 1", "nn", "unknown name 'nn'"},
      {plain, "n in 64", "64", "d in (64, 128)"},
      {plain, "pow(n)", "pow", "Did you mean 'pow2'"},
      {plain, "n > 64 and m > 2 and n < 32", "n < 32", "no sizes meet"},
      {plain, "n % 8 == 0 and n % 4 == 1", "n % 4", "no sizes meet"},
      {plain, "n < 1", "n < 1", "at least 1"},
      {plain, std::string(30, '(') + "n", "(((", "nested"},
      {"x[n], mode: str = 'sum' -> out[n]", "mode == 'sun'", "'sun'", "Did you mean 'sum'"}};
  for (const Mistake& mistake : mistakes) {
    SCOPED_TRACE(mistake.signature + " where " + mistake.where);
    try {
      parse_signature("f", mistake.signature, mistake.where);
      ADD_FAILURE() << "it was accepted";
    } catch (const UsageError& error) {
      const std::string message = error.what();
      const std::string& text = mistake.where.empty() ? mistake.signature : mistake.where;
      const std::size_t column = message.size() - message.rfind('\n') - 4;
      EXPECT_THAT(message, HasSubstr(mistake.advice));
      EXPECT_THAT(message, HasSubstr("\n  " + text + "\n"));
      EXPECT_THAT(text.substr(column), testing::StartsWith(mistake.at)) << message;
    }
  }
}

TEST(Signature, ALongOneIsRefused) {
  EXPECT_THROW(parse_signature("f", "x[" + std::string(5000, 'n') + "] -> out[]", ""), UsageError);
}

TEST(Signature, DimsThatShapesDoNotGiveBecomeOptions) {
  const auto stated = [](const std::string& text) {
    std::string names;
    for (const Variable& variable : parse_signature("f", text, "").variables) {
      if (variable.is_stated) names += variable.name;
    }
    return names;
  };
  EXPECT_EQ(stated("q[b, g*kv, s], k[b, kv, p+s] -> out[b]"), "");
  EXPECT_EQ(stated("x[a*b] -> out[a, b]"), "a");
  EXPECT_EQ(stated("x[m], bias[n]? -> out[m, n]"), "n");
  EXPECT_EQ(stated("x[n//2] -> out[n]"), "n");
}

TEST(Signature, OnlyAnExplicitLimitLetsADimBeZero) {
  const auto least = [](const std::string& where) {
    return smallest_sizes(parse_signature("f", "x[p] -> out[p]", where)).value()[0];
  };
  for (const char* where : {"p >= 0", "0 <= p < 9", "p in (0, 8)", "p > -1"}) {
    EXPECT_EQ(least(where), 0) << where;
  }
  EXPECT_EQ(least("p % 8 == 0"), 8);
  EXPECT_EQ(least("p <= 65536"), 1);
  EXPECT_EQ(least("p != 0"), 1);
  EXPECT_EQ(least("pow2(p) and p > 2**10"), 2048);
}

/// Against a search of every pair.
TEST(Signature, TheFirstDimIsAsNearToItsTargetAsTheLimitsAllow) {
  const std::vector<std::pair<std::string, bool (*)(int, int)>> limits{
      {"m % n == 0 and n > 2", [](int m, int n) { return m % n == 0 && n > 2; }},
      {"m * n == 36", [](int m, int n) { return m * n == 36; }},
      {"m in (7, 20) and not n < m", [](int m, int n) { return (m == 7 || m == 20) && n >= m; }},
      {"cdiv(m, 8) == n // 3 + 2", [](int m, int n) { return (m + 7) / 8 == n / 3 + 2; }},
      {"pow2(m) or min(m, n) > 30",
       [](int m, int n) { return (m & (m - 1)) == 0 || std::min(m, n) > 30; }}};
  for (const auto& [where, holds] : limits) {
    const Signature signature = parse_signature("f", "x[m, n] -> out[m]", where);
    for (int target = 1; target <= 40; ++target) {
      int distance = 100;
      for (int m = 1; m < 100; ++m) {
        for (int n = 1; n < 100; ++n) {
          if (holds(m, n)) distance = std::min(distance, std::abs(m - target));
        }
      }
      Sizes wanted = open_sizes(signature);
      wanted.values = {Range::of(target), Range::of(5)};
      const Sizes found = nearest_sizes(signature, wanted).value();
      EXPECT_TRUE(holds(found[0], found[1])) << where;
      EXPECT_EQ(std::abs(found[0] - target), distance) << where << " near " << target;
    }
  }
}

}  // namespace
}  // namespace assay::ops::declared
