# A convolutional network for Fashion-MNIST. `scripts/train-fashion models/fashion_cnn.yaml` trains it.
name: fashion_cnn

inputs:
  images: uint8[N, 28, 28]
  labels: uint8[N]
  rate:  # of dropout: 0 unless training feeds it
    type: float32[]
    default: 0

variables:
  filters1: glorot_uniform([3, 3, 1, 16])
  bias1: zeros([16])
  filters2: glorot_uniform([3, 3, 16, 32])
  bias2: zeros([32])
  w1: glorot_uniform([7 * 7 * 32, 128])
  b1: zeros([128])
  w2: glorot_uniform([128, 10])
  b2: zeros([10])
  steps: 0

functions:
  # Pooling first gives the same result, and leaves a quarter as much for the rest to do.
  block(x, filters, bias): relu(max_pool2d(conv2d(x, filters, padding="SAME"), 2) + bias)

nodes:
  pixels: images[..., None] / 255
  features: block(block(pixels, filters1, bias1), filters2, bias2)
  hidden: relu(reshape(features, [N, -1]) @ w1 + b1)
  logits: dropout(hidden, rate=rate) @ w2 + b2
  prediction: argmax(logits, axis=1, output_type=uint8)
  accuracy: mean(prediction == labels)
  loss: mean(sparse_softmax_cross_entropy(labels=labels, logits=logits))
  learning_rate: exponential_decay(0.003, steps, 1000, 0.6)
  step: minimize(loss, optimizer="adam", learning_rate=learning_rate, global_step=steps)

outputs: [accuracy]

tests:
  - name: it learns three patterns
    feeds: {images: {file: patterns.npy}, labels: [7, 0, 3]}
    run: [{node: step, feeds: {rate: 0.3}, times: 20}]
    expect: {prediction: [7, 0, 3], steps: 20}
    assert: [loss < 0.1]
