#pragma once

// Student's t distribution. This keeps Boost.Math, which is slow to compile, in one file.
namespace ablate {

// `t` may be infinite.
double StudentCdf(double t, double degrees_of_freedom);
double StudentQuantile(double probability, double degrees_of_freedom);

}  // namespace ablate
