# Fits a line by gradient descent. line.csv holds points near y = 2x + 1.
#   tsrun train models/linear_regression.yaml --data x=@models/line.csv --data y=@models/line.csv \
#     --epochs 200 --save line.safetensors
#   tsrun models/linear_regression.yaml --restore line.safetensors -i 'x=[10]'
name: linear_regression

inputs:
  x: float32[N]
  y: float32[N]

variables:
  slope: 0.0
  intercept: 0.0

nodes:
  prediction: slope * x + intercept
  loss: mean(square(prediction - y))
  step: minimize(loss, learning_rate=0.1)

outputs: [prediction]

tests:
  - name: one step follows the gradient
    feeds: {x: [1, 2], y: [3, 5]}
    run: [step]
    expect: {slope: 1.3, intercept: 0.8}
  - name: it finds the line
    feeds: {x: [0, 1, 2], y: [1, 3, 5]}
    run: [{node: step, times: 300}]
    expect: {slope: 2, intercept: 1}
