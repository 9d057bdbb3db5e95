#include "core/factorizations.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "core/error.h"
#include "core/memory.h"

namespace tsrun {
namespace {

using Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

MatrixXd copy_of(MatrixView view) {
  constexpr std::size_t working_copies = 8;  // Eigen's memory is not held to the limit.
  check_room_for(working_copies * view.rows * view.columns * sizeof(double));
  return Eigen::Map<const RowMajor>(view.elements, view.rows, view.columns);
}

void put(const MatrixXd& matrix, double*& out) {
  Eigen::Map<RowMajor>(out, matrix.rows(), matrix.cols()) = matrix;
  out += matrix.size();
}

void require_matrix(bool holds, std::string_view fault) {
  if (!holds) throw Error("the matrix ", fault).as(Error::Kind::Runtime);
}

/// The iterations would not end in anything of use.
MatrixXd finite(MatrixXd matrix) {
  require_matrix(matrix.allFinite(), "holds NaN or an infinity");
  return matrix;
}

}  // namespace

void solve_system(MatrixView a, MatrixView b, double* out) {
  const Eigen::PartialPivLU<MatrixXd> factors(copy_of(a));
  require_matrix((factors.matrixLU().diagonal().array() != 0).all(), "is singular");
  put(factors.solve(copy_of(b)), out);
}

void factor_cholesky(MatrixView a, double* out) {
  const Eigen::LLT<MatrixXd> factors(copy_of(a));
  require_matrix(factors.info() == Eigen::Success, "is not positive definite");
  put(factors.matrixL(), out);
}

void factor_qr(MatrixView a, double* out) {
  const std::int64_t rank = std::min(a.rows, a.columns);
  const Eigen::HouseholderQR<MatrixXd> factors(copy_of(a));
  MatrixXd q = MatrixXd::Identity(a.rows, rank);
  q.applyOnTheLeft(factors.householderQ());
  put(q, out);
  put(factors.matrixQR().topRows(rank).triangularView<Eigen::Upper>(), out);
}

void factor_svd(MatrixView a, double* out) {
  const Eigen::BDCSVD<MatrixXd> factors(finite(copy_of(a)),
                                        Eigen::ComputeThinU | Eigen::ComputeThinV);
  require_matrix(factors.info() == Eigen::Success, "has singular values that cannot be found");
  put(factors.matrixU(), out);
  put(factors.singularValues(), out);
  put(factors.matrixV().transpose(), out);
}

void factor_symmetric(MatrixView a, double* out) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> factors(
      finite(copy_of(a).triangularView<Eigen::Lower>()));
  require_matrix(factors.info() == Eigen::Success, "has eigenvalues that cannot be found");
  put(factors.eigenvalues(), out);
  put(factors.eigenvectors(), out);
}

}  // namespace tsrun
