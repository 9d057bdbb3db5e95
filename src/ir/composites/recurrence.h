#pragma once

#include "ir/composites/inputs.h"

namespace tsrun::composite {

/// A recurrent layer in one direction, with ONNX's order of gates. Its results are the outputs
/// [time, batch, units], the last hidden state, and for an LSTM the last cell state.
struct Recurrence {
  enum class Kind : std::uint8_t { Plain, Gru, Lstm };

  /// Those from Bias on are optional.
  enum Input : std::uint8_t {
    Sequence,      ///< [time, batch, features]
    InputWeights,  ///< [gates * units, features]
    StateWeights,  ///< [gates * units, units]
    Bias,          ///< [2 * gates * units]: that of the input's product, and then the state's.
    Lengths,       ///< int64[batch]. Past its length a sample keeps its states, and gives zeros.
    Hidden,        ///< [batch, units]
    Cell,          ///< [batch, units]
    Peepholes      ///< [3 * units]
  };

  struct Activation {
    enum class Function : std::uint8_t {
      Sigmoid,
      Tanh,
      Relu,
      Softsign,
      Softplus,
      LeakyRelu,
      ThresholdedRelu,
      Elu,
      Affine,
      ScaledTanh,
      HardSigmoid
    };

    Function function;
    double alpha = 0;
    double beta = 0;

    Value operator()(Value x) const;
  };

  Kind kind;
  /// For the gates; then for the candidate state; then for the cell state on its way out.
  std::vector<Activation> activations;
  bool reverse = false;
  std::optional<double> clip;         ///< A bound on what goes into the gates and the candidate.
  bool couples_gates = false;         ///< An LSTM forgets as much as it takes in.
  bool resets_after_product = false;  ///< For a GRU.

  std::int64_t gates() const { return kind == Kind::Lstm ? 4 : kind == Kind::Gru ? 3 : 1; }
  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace tsrun::composite
