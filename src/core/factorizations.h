#pragma once

#include <cstdint>

// Dense linear algebra through Eigen, on one row-major matrix at a time. Results lie one after
// another in `out`. With k = min(rows, columns):

namespace tsrun {

struct MatrixView {
  const double* elements;
  std::int64_t rows;
  std::int64_t columns;
};

/// x with a x = b. Throws if `a` is singular.
void solve_system(MatrixView a, MatrixView b, double* out);

/// L with L L' = a, from the lower triangle. Throws unless that is positive definite.
void factor_cholesky(MatrixView a, double* out);

/// Q [rows, k] and R [k, columns].
void factor_qr(MatrixView a, double* out);

/// U [rows, k], the k singular values from the largest down, and V' [k, columns].
void factor_svd(MatrixView a, double* out);

/// From the lower triangle: the eigenvalues from the least up, and their vectors as columns.
void factor_symmetric(MatrixView a, double* out);

}  // namespace tsrun
