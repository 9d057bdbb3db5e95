# How alike two sentences are in meaning, up to 1. In this folder:
#   curl -fL --create-dirs -o 'minilm/#1' \
#     'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/{tokenizer.json,onnx/model.onnx}'
#   tsrun similar.yaml -i 'a=The cat sleeps.' -i 'b=A kitten is napping.'
#   tsrun batch similar.yaml pairs.csv --keep '*' -o scores.csv
#   tsrun test similar.yaml
inputs:
  a: string[]
  b: string[]
constants:
  vocabulary: {file: minilm/tokenizer.json, raw: true}
imports:
  encoder: minilm/onnx/model.onnx
nodes:
  ids, mask, type_ids: tokenize([a, b], vocabulary)
  states: encoder(ids, mask, type_ids)
  embeddings: l2_normalize(sum(states * cast(mask[..., None], float32), axis=1), axis=1)
  similarity: sum(embeddings[0] * embeddings[1])
tests:
  # The pairs are made up, and model-labelled.
  - name: paraphrases score higher
    rows: pairs.csv
    metrics:
      accuracy: (similarity > 0.5) == same
      area: {auc: [same, similarity]}
    assert: [accuracy >= 0.9, area >= 0.95]
