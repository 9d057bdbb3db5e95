# A convolutional network for Fashion-MNIST. `scripts/train-fashion models/fashion_cnn.yaml` trains it.
name: fashion_cnn

inputs:
  images: uint8[N, 28, 28]
  labels: uint8[N]
  rate: {type: 'float32[]', default: 0.3}  # of dropout

variables:
  steps: 0

functions:
  # Pooling first gives the same result, and leaves a quarter as much for relu to do.
  block(x, filters): relu(max_pool(Conv(x, filters, 3), 2))

nodes:
  features: block(block(images[..., None] / 255, 16), 32)
  hidden: relu(Dense(reshape(features, [N, -1]), 128))
  logits: Dense(Dropout(hidden, rate), 10)
  prediction: argmax(logits, axis=1, output_type=uint8)
  accuracy: mean(prediction == labels)
  loss: mean(sparse_softmax_cross_entropy(labels=labels, logits=logits))
  learning_rate: exponential_decay(0.003, steps, 1000, 0.6)
  step: minimize(loss, optimizer="adam", learning_rate=learning_rate, global_step=steps)

outputs: [accuracy]

tests:
  - name: it learns three patterns
    feeds: {images: {file: patterns.npy}, labels: [7, 0, 3]}
    run: [{node: step, feeds: {training: true}, times: 20}]
    expect: {prediction: [7, 0, 3], steps: 20}
    assert: [loss < 0.1]
