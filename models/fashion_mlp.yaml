# A 784-256-256-10 network for Fashion-MNIST. `scripts/train-fashion models/fashion_mlp.yaml` trains it.
name: fashion_mlp

inputs:
  images: uint8[N, 28, 28]
  labels: uint8[N]

variables:
  w1: glorot_uniform([784, 256])
  b1: zeros([256])
  w2: glorot_uniform([256, 256])
  b2: zeros([256])
  w3: glorot_uniform([256, 10])
  b3: zeros([10])
  steps: 0

nodes:
  pixels: reshape(images, [N, 784]) / 255
  hidden1: relu(pixels @ w1 + b1)
  hidden2: relu(hidden1 @ w2 + b2)
  logits: hidden2 @ w3 + b3
  prediction: argmax(logits, axis=1, output_type=uint8)
  accuracy: mean(prediction == labels)
  loss: mean(sparse_softmax_cross_entropy(labels=labels, logits=logits))
  learning_rate: exponential_decay(0.002, steps, 1000, 0.5)
  step: minimize(loss, optimizer="adam", learning_rate=learning_rate, global_step=steps)

outputs: [accuracy]

tests:
  - name: it learns three patterns
    feeds: {images: {file: patterns.npy}, labels: [7, 0, 3]}
    run: [{node: step, times: 20}]
    expect: {prediction: [7, 0, 3]}
    assert: [loss < 0.1]
