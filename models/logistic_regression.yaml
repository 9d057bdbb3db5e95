# Separates two classes of points with any number of features, such as the columns of a table:
#   tsrun train models/logistic_regression.yaml --epochs 100 \
#     --data 'x=@models/points.csv:!label' --data label=@models/points.csv
name: logistic_regression

inputs:
  x: float32[N, FEATURES]
  label: float32[N]  # 0 or 1

variables:
  w: zeros([FEATURES])
  b: 0.0

nodes:
  logits: x @ w + b
  probability: sigmoid(logits)
  loss: mean(sigmoid_cross_entropy(labels=label, logits=logits))
  accuracy: mean((logits > 0) == (label > 0.5))
  step: minimize(loss, optimizer="momentum", learning_rate=0.1)

outputs: [probability, accuracy]

tests:
  - name: it starts undecided
    feeds: {x: [[1, 2]], label: [1]}
    expect: {probability: [0.5], loss: 0.693147}
  - name: it learns AND
    feeds: {x: [[0, 0], [0, 1], [1, 0], [1, 1]], label: [0, 0, 0, 1]}
    run: [{node: step, times: 200}]
    expect: {accuracy: 1}
