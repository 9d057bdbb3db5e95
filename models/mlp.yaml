# A small classifier with fixed weights: inputs, constants, a function, a scope and tests.
#   tsrun models/mlp.yaml -i 'x=[[1, 2, 3, 4]]'
name: mlp

inputs:
  x: float32[N, 4]  # N is however many rows are fed

constants:
  w1: [[0.5, -0.25, 0], [0, 0.5, -0.5], [-0.5, 0, 0.25], [0.25, 0.25, 0.5]]
  b1: [0.5, 0, -0.25]
  w2: [[1, -1], [-0.5, 0.5], [0.25, 0.5]]
  b2: [0, 0.125]

functions:
  dense(x, w, b): x @ w + b

nodes:
  hidden: relu(dense(x, w1, b1))
  logits: dense(hidden, w2, b2)
  probs: softmax(logits)
  best:
    nodes:
      label: argmax(probs, axis=1)
      confidence: max(probs, axis=1)

outputs: [probs, best/label]

tests:
  - name: one sample
    feeds: {x: [[1, 2, 3, 4]]}
    expect:
      hidden: [[0.5, 1.75, 1.5]]
      logits: [[0, 1.25]]
      probs: [[0.22270014, 0.77729986]]
      best/label: [1]
  - name: rows sum to one
    feeds: {x: [[1, 2, 3, 4], [-40, 0, 7, 90]]}
    assert:
      - all(abs(sum(probs, axis=1) - 1) < 1e-6)
  - name: a row of three is refused
    feeds: {x: [[1, 2, 3]]}
    expect_error: sizes 4 and 3 differ
