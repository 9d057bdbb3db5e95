// Window functions and Fourier transforms.

#include <numbers>

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

Expr scalar(N n, const Expr& x) { return n.reshape(n.cast(x, DType::Int64), Ints()); }
Expr precise(N n, const Expr& x) { return n.cast(x, DType::Float64); }
Expr column(const Expr& x) { return x.at({Expr::slice(), {}}); }

Expr cosine_window(N n, double a0, double a1, double a2) {
  const Expr size = scalar(n, n.input(0));
  const Expr angles = precise(n, n.op("range", {size})) * full_turn /
                      precise(n, n.flag("periodic", true) ? size : size - 1);
  return n.cast(a0 - n.op("cos", {angles}) * a1 + n.op("cos", {angles * 2}) * a2,
                n.dtype("output_datatype", DType::Float32));
}

/// [..., samples, 1 or 2] with both a real and an imaginary part.
Expr as_complex(N n, const Expr& x) {
  return n.op("pad", {x, Expr::list({Expr::list({0, 2 - n.size(x, -1)})})}, {{"axis", -1}});
}

/// Transforms [..., samples, 1 or 2] to [..., frequencies, 2], as a signal of `length` samples.
Expr fourier(N n, const Expr& signal, const Expr& length, bool is_one_sided, bool inverts) {
  const Expr y = n.op(inverts ? "ifft" : "fft", {as_complex(n, signal), length});
  return is_one_sided
             ? y.at({Expr::ellipsis(), Expr::slice({}, floor_divide(length, 2) + 1), Expr::slice()})
             : y;
}

Expr real_signal(N n, const Expr& spectrum, const Expr& length) {
  return n.op("irfft", {as_complex(n, spectrum), length}).at({Expr::ellipsis(), {}});
}

Expr dft(N n) {
  const bool gives_real = n.flag("inverse") && n.flag("onesided");
  const Expr axis = n.opset() < 20 ? Expr(n.integer("axis", 1)) : n.input_or(2, -2);
  const Expr x = n.op("moveaxis", {n.input(0), axis, -2});
  const Expr size = n.size(x, -2);
  const Expr length = n.optional(1) ? scalar(n, n.input(1)) : gives_real ? (size - 1) * 2 : size;
  const Expr y = gives_real ? real_signal(n, x, length)
                            : fourier(n, x, length, n.flag("onesided"), n.flag("inverse"));
  return n.op("moveaxis", {y, -2, axis});
}

Expr stft(N n) {
  const Expr& signal = n.input(0);
  const Expr length = n.optional(3)   ? scalar(n, n.input(3))
                      : n.optional(2) ? n.size(n.input(2), 0)
                                      : n.size(signal, 1);
  const Expr starts = n.op("range", {0, n.size(signal, 1) - length + 1, scalar(n, n.input(1))});
  // Some exporters leave out the last axis of a real signal.
  const Expr samples = n.reshape(
      signal, Expr::list({n.size(signal, 0), n.size(signal, 1), size_from(n, signal, 2)}));
  const Expr frames =
      n.op("gather", {samples, column(starts) + n.op("range", {length})}, {{"axis", 1}});
  return fourier(n, n.optional(2) ? frames * column(n.input(2)) : frames, length,
                 n.flag("onesided", true), false);
}

/// Triangles between points that are evenly spaced in mels, each moved down to a whole bin.
Expr mel_weights(N n) {
  const Expr bands = scalar(n, n.input(0));
  const Expr length = scalar(n, n.input(1));
  const auto mel = [&](const Expr& hertz) { return n.op("log1p", {precise(n, hertz) / 700}); };
  const Expr mels = precise(n, n.op("range", {bands + 2})) * (mel(n.input(4)) - mel(n.input(3))) /
                        precise(n, bands + 2) +
                    mel(n.input(3));
  const Expr points =
      floor_divide(n.op("expm1", {mels}) * 700 * precise(n, length + 1), precise(n, n.input(2)));
  const Expr low = points[Expr::slice({}, -2)];
  const Expr centre = points[Expr::slice(1, -1)];
  const Expr high = points[Expr::slice(2)];
  const Expr bins = column(precise(n, n.op("range", {floor_divide(length, 2) + 1})));
  const Expr slopes = n.where(bins < centre, n.op("divide_no_nan", {bins - low, centre - low}),
                              n.op("divide_no_nan", {high - bins, high - centre}));
  return n.cast(n.where(equal(bins, centre), 1, n.op("relu", {slopes})),
                n.dtype("output_datatype", DType::Float32));
}

}  // namespace

void add_signal_translations(Translations& table) {
  table.add("HannWindow", [](N n) { return cosine_window(n, 0.5, 0.5, 0); });
  table.add("HammingWindow", [](N n) {
    return n.opset() < 29 ? cosine_window(n, 25.0 / 46, 21.0 / 46, 0)
                          : cosine_window(n, n.number("alpha", 0.54), n.number("beta", 0.46), 0);
  });
  table.add("BlackmanWindow", [](N n) { return cosine_window(n, 0.42, 0.5, 0.08); });
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("MelWeightMatrix", mel_weights);
}

}  // namespace tsrun::onnx
