# Wraps scaling and a gradient around an ONNX file: how much does each measurement sway the class?
#   tsrun models/saliency.yaml -i 'millimetres=[[10, 20, 30, 40]]'
# The file came from: tsrun convert models/mlp.yaml models/mlp.onnx -f probs
imports:
  classify: mlp.onnx

inputs:
  millimetres: float32[N, 4]

nodes:
  probs: classify(millimetres / 10)
  saliency: gradient(sum(max(probs, axis=1)), millimetres)

outputs: [probs, saliency]

tests:
  - name: one sample
    feeds: {millimetres: [[10, 20, 30, 40]]}
    expect:
      probs: [[0.22270014, 0.77729986]]
      # p * (1 - p) * w1 @ (w2[:, 1] - w2[:, 0]) / 10, since all hidden units are active.
      saliency: [[-0.0216381, 0.00649143, 0.0183924, -0.00216381]]
