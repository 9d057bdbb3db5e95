# Sentence embeddings with all-MiniLM-L6-v2. In this folder:
#   curl -fL --create-dirs -o 'minilm/#1' \
#     'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/{tokenizer.json,onnx/model.onnx}'
#   tsrun embed.yaml -i 'text=["A cat sits.", "A kitten rests."]'
#   tsrun batch embed.yaml sentences.txt --keep text -o embeddings.parquet
inputs:
  text: string[N]
constants:
  vocabulary: {file: minilm/tokenizer.json, raw: true}
imports:
  encoder: minilm/onnx/model.onnx
nodes:
  ids, mask, type_ids: tokenize(text, vocabulary)
  states: encoder(input_ids=ids, attention_mask=mask, token_type_ids=type_ids)
  embedding: l2_normalize(sum(states * cast(mask[..., None], float32), axis=1), axis=1)
