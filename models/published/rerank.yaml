# How well each passage answers a query, by the cross-encoder ms-marco-MiniLM-L6-v2. In this folder:
#   pip install onnx torch transformers && python export.py reranker
#   tsrun batch rerank.yaml passages.txt -i 'query=How tall is Everest?' --keep passage
inputs:
  query: string[]
  passage: string[N]
constants:
  vocabulary: {file: reranker/tokenizer.json, raw: true}
imports:
  scorer: reranker/model.onnx
nodes:
  ids, mask, type_ids: tokenize(query, vocabulary, pair=passage)
  score: scorer(input_ids=ids, attention_mask=mask, token_type_ids=type_ids)[:, 0]
