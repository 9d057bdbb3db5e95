# Each output is a single kernel. Compare:
#   tsrun models/fusion.yaml --random-feeds --dim N=2048 -f gate --profile -o gate.npy
#   tsrun models/fusion.yaml --random-feeds --dim N=2048 -f gate --profile -o gate.npy --no-optimize
name: fusion

inputs:
  a: float32[N, N]
  b: float32[N, N]
  c: float32[N, N]
  p: float32[]
  q: float32[]

nodes:
  gate: sigmoid(a * p) * sigmoid(b * q) + c
  peaks: reduce_max(a + 2, axis=1)
  layer: relu(a @ transpose(b) + c[0])

tests:
  - name: two by two
    feeds: {a: [[0, 1], [-3, -2]], b: [[0, 0], [1, 0]], c: [[1, 2], [3, 4]], p: 0, q: 0}
    expect:
      gate: [[1.25, 2.25], [3.25, 4.25]]
      peaks: [3, 0]
      layer: [[1, 2], [1, 0]]
