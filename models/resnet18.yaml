# ResNet-18 for pictures of any size, in ten classes. `tsrun train` takes an archive with `images` and `labels`.
inputs: {images: 'float32[N, H, W, 3]', labels: 'int64[N]'}
functions:
  unit(x, width, size, stride=1): BatchNorm(Conv(x, width, size, stride, size // 2, bias=false))
  block(x, i):
    nodes:
      width: 64 * 2 ** (i // 2)
      stride: width // shape(x)[-1]
      y: unit(relu(unit(x, width, 3, stride)), width, 3)
    returns: relu(y + cond(stride > 1, unit(x, width, 1, stride), x))
nodes:
  stem: max_pool(relu(unit(images, 64, 7, 2)), 3, strides=2, padding=1)
  logits: Dense(mean(chain(block, stem, times=8), axis=[1, 2]), 10)
  loss: mean(sparse_softmax_cross_entropy(labels=labels, logits=logits))
  step: minimize(loss, optimizer="adamw")
outputs: [logits]

tests:
  # Batch norm over fewer pictures would magnify rounding until it decided the outcome.
  - name: it learns eight colours
    feeds:
      images: [[[[0, 0, 0]]], [[[0, 0, 1]]], [[[0, 1, 0]]], [[[0, 1, 1]]],
               [[[1, 0, 0]]], [[[1, 0, 1]]], [[[1, 1, 0]]], [[[1, 1, 1]]]]
      labels: [0, 1, 2, 3, 4, 5, 6, 7]
      training: true
    run: [{node: step, times: 5}]
    assert: [loss < 0.5]
