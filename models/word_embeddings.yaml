# Skip-gram word vectors: each word predicts its neighbours, so words that are used alike end up close.
#   tsrun train models/word_embeddings.yaml --epochs 200 --save words.safetensors
#   tsrun models/word_embeddings.yaml --restore words.safetensors
name: word_embeddings

constants:
  text: [the, king, rules, the, land, the, queen, rules, the, land,
         a, cat, eats, a, fish, a, dog, eats, a, fish]

variables:
  vectors: normal([size(words), 8], stddev=0.1)
  contexts: normal([size(words), 8], stddev=0.1)

nodes:
  words, ids: unique(text)
  centres: concat([ids[:-1], ids[1:]])
  neighbours: concat([ids[1:], ids[:-1]])
  logits: embedding_lookup(vectors, centres) @ transpose(contexts)
  loss: mean(sparse_softmax_cross_entropy(labels=neighbours, logits=logits))
  step: minimize(loss, optimizer="adam", learning_rate=0.05)

  directions: l2_normalize(vectors, axis=1)
  similarity, ranking: top_k(directions @ transpose(directions), k=2)  # the first is the word itself
  nearest: stack([words, words[ranking[:, 1]]], axis=1)

outputs: [nearest]

tests:
  - name: like finds like
    run: [{node: step, times: 200}]
    assert:
      - all(nearest[1] == ["king", "queen"])
      - all(nearest[6] == ["cat", "dog"])
