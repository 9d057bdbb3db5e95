# Gives each test image the label of the nearest training image. On Fashion-MNIST (Debian's
# dataset-fashion-mnist) the accuracy is 0.8497:
#
#   data=/usr/share/datasets/fashion-mnist
#   tsrun models/nearest_neighbor.yaml \
#     -i train_images=@$data/train-images-idx3-ubyte.gz -i train_labels=@$data/train-labels-idx1-ubyte.gz \
#     -i test_images=@$data/t10k-images-idx3-ubyte.gz -i test_labels=@$data/t10k-labels-idx1-ubyte.gz
name: nearest_neighbor

inputs:
  train_images: uint8[TRAIN, HEIGHT, WIDTH]
  train_labels: uint8[TRAIN]
  test_images: uint8[TEST, HEIGHT, WIDTH]
  test_labels: uint8[TEST]

functions:
  rows(images): cast(reshape(images, [-1, HEIGHT * WIDTH]), float32)

nodes:
  train: rows(train_images)
  test: rows(test_images)
  # The squared distance, less the test image's own norm, which is the same along each row.
  distances: sum(square(train), axis=1) - 2 * (test @ transpose(train))
  predictions: train_labels[argmin(distances, axis=1)]
  accuracy: mean(predictions == test_labels)

tests:
  - name: dark, light and striped
    feeds:
      train_images: [[[0, 0], [0, 0]], [[255, 255], [255, 255]], [[255, 0], [255, 0]]]
      train_labels: [7, 8, 9]
      test_images: [[[250, 9], [200, 30]], [[9, 20], [0, 40]], [[200, 210], [190, 255]], [[0, 0], [1, 0]]]
      test_labels: [9, 7, 8, 8]
    expect:
      predictions: [9, 7, 8, 7]
      accuracy: 0.75
