# SmolLM2-135M-Instruct answers a prompt, straight from its published files. The program hf comes
# with the PyPI package huggingface_hub.
#   hf download HuggingFaceTB/SmolLM2-135M-Instruct model.safetensors tokenizer.json --local-dir models
#   tsrun models/llama.yaml -i 'prompt=What is the capital of France?'
# Another Llama needs only its own sizes and chat template.
inputs:
  prompt: string[]
  max_tokens: {type: 'int32[]', default: 256}
  temperature: {type: 'float32[]', default: 0}    # 0 always takes the likeliest token
  top_k: {type: 'int32[]', default: 50}
constants:
  W: {archive: model.safetensors, dtype: float32}  # computed as float32, but kept as bfloat16
  vocabulary: {file: tokenizer.json, raw: true}
  blocks: 30
  kv_heads: 3
  depth: 64
  stop: 2                                          # <|im_end|>
  system: '"You are a helpful AI assistant named SmolLM, trained by Hugging Face"'
functions:
  linear(x, name): x @ transpose(W[f"model.{name}.weight"])
  norm(x, name): rms_norm(x, W[f"model.{name}.weight"], epsilon=1e-5)
  heads(x, name):                                  # [kv_heads, the heads that share each, length, depth]
    moveaxis(reshape(linear(x, name), [shape(x)[0], kv_heads, -1, depth]), 0, 2)
  block(x, grown, i, cache, places):
    nodes:
      a: norm(x, f"layers.{i}.input_layernorm")
      query: Rotary(heads(a, f"layers.{i}.self_attn.q_proj"), places, base=100000)
      key: Rotary(heads(a, f"layers.{i}.self_attn.k_proj"), places, base=100000)
      keys: concat([cache[2 * i], key], axis=2)
      values: concat([cache[2 * i + 1], heads(a, f"layers.{i}.self_attn.v_proj")], axis=2)
      seen: attention(query, keys, values, mask=range(shape(keys)[2]) <= places[:, None])
      y: x + linear(reshape(moveaxis(seen, 2, 0), shape(x)), f"layers.{i}.self_attn.o_proj")
      b: norm(y, f"layers.{i}.post_attention_layernorm")
      gated: silu(linear(b, f"layers.{i}.mlp.gate_proj")) * linear(b, f"layers.{i}.mlp.up_proj")
      z: y + linear(gated, f"layers.{i}.mlp.down_proj")
    returns: '[z, tuple_insert(tuple_insert(grown, keys), values)]'
  sample(logits):
    nodes:
      best, choices: top_k(logits[0], top_k, index_type=int64)
    returns: choices[categorical(best[None] / temperature, 1)[0]]
  words(ids): detokenize(ids[size(start):], vocabulary)
  goes_on(ids, fresh, cache): (size(ids) < size(start) + max_tokens) & (ids[-1] != stop)
  step(ids, fresh, cache):                         # takes the prompt at first, and then one token
    nodes:
      places: range(shape(cache[0])[2], shape(cache[0])[2] + size(fresh))
      tokens: gather(W["model.embed_tokens.weight"], fresh)
      x, grown: chain(block, [tokens, []], times=blocks, args=[cache, places])
      logits: linear(norm(x[-1:], "norm"), "embed_tokens")
      next: cond(temperature > 0, sample(logits), argmax(logits, axis=1))
      longer: concat([ids, next])
      shown: echo(words(longer), since=words(ids))
    returns: {expr: '[longer, next, grown]', after: [shown]}
nodes:
  turns: f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{prompt}<|im_end|>\n"
  start: tokenize(f"{turns}<|im_start|>assistant\n", vocabulary)[0]
  empty: unstack(zeros([2 * blocks, kv_heads, 1, 0, depth]))
  ids, last, cache: while(goes_on, step, [start, start, empty], keep_lists=true)
  ending: echo(f"{words(ids)}\n", since=words(ids))
  text: {expr: words(ids), after: [ending]}
outputs: [text]
