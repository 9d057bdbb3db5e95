# A transformer that sorts texts into two classes. Token 0 is padding.
inputs: {ids: 'int64[N, L]', labels: 'int64[N]'}
functions:
  block(x, i):
    nodes:
      y: x + Dropout(MultiHeadAttention(LayerNorm(x), heads=4, mask=ids != 0, rotary=true), 0.1)
    returns: y + Dropout(Dense(gelu(Dense(LayerNorm(y), 256)), 64), 0.1)
nodes:
  states: LayerNorm(chain(block, Embedding(ids, 1000, 64), times=2))
  logits: Dense(states[:, 0], 2)
  prediction: argmax(logits, axis=1)
  loss: mean(sparse_softmax_cross_entropy(labels=labels, logits=logits))
  step: minimize(loss, optimizer="adamw")
outputs: [prediction]

tests:
  - name: it learns which of two tokens comes first
    feeds: {ids: [[1, 5, 7, 0], [1, 7, 5, 0], [1, 5, 9, 7], [1, 7, 9, 5]], labels: [0, 1, 0, 1]}
    run: [{node: step, feeds: {training: true}, times: 60}]
    expect: {prediction: [0, 1, 0, 1]}
    assert: [loss < 0.1]
