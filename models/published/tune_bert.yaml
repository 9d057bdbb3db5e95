# Fine-tunes BERT on the columns text and label. In this folder, after `python export.py bert`:
#   tsrun train tune_bert.yaml --data train.csv --eval-data test.csv --save-best tuned.safetensors
inputs: {text: 'string[N]', label: 'int64[N]'}
constants: {vocabulary: {file: bert/tokenizer.json, raw: true}}
imports: {net: {file: bert/model.onnx, trainable: true}}
variables: {w: 'zeros([768, 2])', b: 'zeros([2])'}
nodes:
  ids, mask, type_ids: tokenize(text, vocabulary, max_length=128)
  logits: net(ids, mask, type_ids) @ w + b
  loss: mean(sparse_softmax_cross_entropy_with_logits(labels=label, logits=logits))
  step: minimize(loss, "adamw", learning_rate=2e-5)
outputs: [logits]
