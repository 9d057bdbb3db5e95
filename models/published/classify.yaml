# What a photograph shows, by ResNet-18. In this folder:
#   pip install onnx torch transformers && python export.py resnet18
#   tsrun classify.yaml -i image=@cat.jpg
#   tsrun batch classify.yaml ~/Pictures --keep-going -o labels.csv
inputs:
  image: uint8[H, W, 3]
constants:
  labels: {file: resnet18/labels.json}
imports:
  net: resnet18/model.onnx
nodes:
  square: center_crop(resize_image(image, 256, "bicubic"), 224)
  pixels: (square / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
  probs: softmax(net(transpose(pixels, [2, 0, 1])[None]))[0]
  label: labels[argmax(probs, axis=0)]
  confidence: max(probs)
