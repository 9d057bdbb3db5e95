# A 784-256-256-10 network for Fashion-MNIST. `scripts/train-fashion models/fashion_mlp.yaml` trains it.
name: fashion_mlp

inputs:
  images: uint8[N, 28, 28]
  labels: uint8[N]

variables:
  steps: 0

nodes:
  hidden: relu(Dense(relu(Dense(reshape(images, [N, 784]) / 255, 256)), 256))
  logits: Dense(hidden, 10)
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
