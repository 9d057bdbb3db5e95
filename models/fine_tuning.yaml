# Trains the weights of an imported ONNX model, and exports the result.
#   tsrun train models/fine_tuning.yaml --data 'x=[[1, 2, 3, 4]]' --data 'label=[0]' --save tuned.safetensors
#   tsrun convert models/fine_tuning.yaml tuned.onnx --restore tuned.safetensors
inputs:
  x: float32[N, 4]
  label: int32[N]
imports:
  net: {file: mlp.onnx, trainable: true}
nodes:
  probs: net(x)
  loss: -mean(log(sum(probs * one_hot(label, 2), axis=1)))
  step: minimize(loss, "adamw", learning_rate=0.01)
outputs: [probs]
tests:
  - name: it learns to tell two rows apart
    feeds: {x: [[1, 2, 3, 4], [4, 3, 2, 1]], label: [0, 1]}
    run: [{node: step, times: 200}]
    assert: [loss < 0.1]
