#include "common/study/statistics/student.h"

#include <boost/math/distributions/students_t.hpp>

namespace ablate {
namespace {

namespace policies = boost::math::policies;
using Student =
    boost::math::students_t_distribution<double, policies::policy<policies::promote_double<false>>>;

}  // namespace

double StudentCdf(double t, double degrees_of_freedom) {
  return cdf(Student(degrees_of_freedom), t);
}

double StudentQuantile(double probability, double degrees_of_freedom) {
  return quantile(Student(degrees_of_freedom), probability);
}

}  // namespace ablate
