# Fine-tunes ResNet-18 on ten classes of pictures. In this folder:
#   pip install onnx torch transformers && python export.py resnet18_backbone
#   tsrun train tune_resnet.yaml --data train.npz --eval-data test.npz --save-best tuned.safetensors
inputs: {image: 'uint8[N, H, W, 3]', label: 'int64[N]'}
imports: {net: {file: resnet18_backbone/model.onnx, trainable: true}}
variables: {w: 'zeros([512, 10])', b: 'zeros([10])'}
nodes:
  pixels: (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
  logits: net(transpose(pixels, [0, 3, 1, 2])) @ w + b
  loss: mean(sparse_softmax_cross_entropy_with_logits(labels=label, logits=logits))
  step: minimize(loss, "momentum", learning_rate=1e-4)
outputs: [logits]
