# A recurrent network that learns to repeat each bit two steps late. It makes up its own data:
#   tsrun train models/rnn.yaml --epochs 300
name: rnn

inputs:
  bits:
    type: int32[TIME, N]
    default: uniform([12, 32], maxval=2, dtype=int32)

variables:
  w_in: glorot_uniform([2, 16])
  w_state: glorot_uniform([16, 16])
  w_out: glorot_uniform([16, 2])

functions:
  cell(state, row):
    nodes:
      next: tanh(row @ w_in + state @ w_state)
    returns: [next, next]  # the next state, and this step's output

nodes:
  last, states: scan(cell, init=zeros([N, 16]), over=one_hot(bits, 2))
  logits: states[2:] @ w_out
  echo: argmax(logits, axis=2, output_type=int32)
  accuracy: mean(echo == bits[:-2])
  loss: mean(sparse_softmax_cross_entropy(labels=bits[:-2], logits=logits))
  step: minimize(loss, optimizer="adam", learning_rate=0.02, clip_norm=1)

outputs: [echo, accuracy]

tests:
  - name: it learns the echo
    run: [{node: step, times: 150}]
    expect: {accuracy: 1}
