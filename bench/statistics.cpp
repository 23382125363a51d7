#include "bench/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace assay::bench {
namespace {

// Boost would otherwise compile every function for long double.
using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

}  // namespace

Estimate median_with_interval(std::vector<double> values) {
  std::ranges::sort(values);
  // The number of values below the true median is binomial with p = 1/2. The interval misses the
  // median if at most `dropped` values lie below it, or at most that many above it.
  const boost::math::binomial_distribution<double, InDouble> below(values.size(), 0.5);
  std::size_t dropped = 0;
  while (cdf(below, dropped + 1) <= 0.025) ++dropped;
  return {median(values), values[dropped], values[values.size() - 1 - dropped]};
}

std::vector<double> paired_ratios(std::span<const double> numerators,
                                  std::span<const double> denominators) {
  std::vector<double> ratios(numerators.size());
  for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i] = numerators[i] / denominators[i];
  return ratios;
}

double student_t_above(int degrees_of_freedom, double tail) {
  const boost::math::students_t_distribution<double, InDouble> t(degrees_of_freedom);
  return quantile(complement(t, tail));
}

}  // namespace assay::bench
