# The layers that every model may call. tsrun-layers(7) describes them.
# Checkpoints hold their variables by these names, so neither names nor layouts may change.
functions:
  Dense(x, units, bias=true):
    variables:
      w: glorot_uniform([shape(x)[-1], units])
      b: zeros([units])
    returns: cond(bias, x @ w + b, x @ w)

  Conv(x, filters, size, stride=1, padding="SAME", bias=true, groups=1, dilation=1):
    variables:
      w: glorot_uniform(concat([broadcast_to(size, [rank(x) - 2]), [shape(x)[-1] // groups, filters]]))
      b: zeros([filters])
    nodes:
      y: convolution(x, w, strides=stride, padding=padding, dilations=dilation)
    returns: cond(bias, y + b, y)

  Embedding(ids, count, width):
    variables:
      w: normal([count, width], stddev=0.02)
    returns: embedding_lookup(w, ids)

  BatchNorm(x, momentum=0.9, epsilon=1e-5):
    variables:
      scale: ones([shape(x)[-1]])
      offset: zeros([shape(x)[-1]])
      mean: {init: 'zeros([shape(x)[-1]])', trainable: false}
      variance: {init: 'ones([shape(x)[-1]])', trainable: false}
    returns: batch_norm(x, mean, variance, scale=scale, offset=offset, training=training, momentum=momentum, epsilon=epsilon)

  LayerNorm(x, epsilon=1e-5):
    variables:
      scale: ones([shape(x)[-1]])
      offset: zeros([shape(x)[-1]])
    returns: layer_norm(x, scale, offset, epsilon=epsilon)

  RMSNorm(x, epsilon=1e-5):
    variables:
      scale: ones([shape(x)[-1]])
    returns: rms_norm(x, scale, epsilon=epsilon)

  Dropout(x, rate): cond(training, dropout(x, rate=rate), x)

  Rotary(x, positions=range(shape(x)[-2]), base=10000):
    nodes:
      half: shape(x)[-1] // 2
      speeds: 1 / cast(base, float32) ** (range(half) / half)
      angles: cast(positions, float32)[..., None] * concat([speeds, speeds])
      turned: concat([-x[..., half:], x[..., :half]], axis=-1)
    returns: x * cast_like(cos(angles), x) + turned * cast_like(sin(angles), x)

  ? MultiHeadAttention(x, heads, mask=None, causal=false, memory=x, kv_heads=heads, depth=shape(x)[-1] // heads,
    rotary=false, base=10000, bias=true)
  : functions:
      # To [..., kv_heads, the heads that share each, length, depth].
      split_heads(y, turns):
        nodes:
          apart: moveaxis(reshape(y, concat([shape(y)[:-1], [kv_heads, shape(y)[-1] // (kv_heads * depth), depth]])), -4, -2)
        returns: cond(turns, Rotary(apart, base=base), apart)
      for_all_heads(seen): cond(rank(seen) < rank(x), seen[..., None, None, None, :], seen[..., None, None, :, :])
    nodes:
      query: split_heads(Dense(x, heads * depth, bias), rotary)
      key: split_heads(Dense(memory, kv_heads * depth, bias), rotary)
      value: split_heads(Dense(memory, kv_heads * depth, bias), false)
      mixed: attention(query, key, value, mask=cond(~is_none(mask), for_all_heads(cast(mask, bool))), is_causal=causal)
      output: Dense(reshape(moveaxis(mixed, -2, -4), concat([shape(x)[:-1], [heads * depth]])), shape(x)[-1], bias)
    returns: output

  LSTM(x, units, lengths=None, reverse=false, hidden=None, cell=None):
    variables:
      w: uniform([4 * units, shape(x)[-1]], -1, 1, float32) * units ** -0.5
      r: uniform([4 * units, units], -1, 1, float32) * units ** -0.5
      b: zeros([8 * units])
    nodes:
      states, last, last_cell: lstm(moveaxis(x, 1, 0), w, r, b, lengths=lengths, reverse=reverse, hidden=hidden, cell=cell)
    returns: '[moveaxis(states, 0, 1), last, last_cell]'

  GRU(x, units, lengths=None, reverse=false, hidden=None):
    variables:
      w: uniform([3 * units, shape(x)[-1]], -1, 1, float32) * units ** -0.5
      r: uniform([3 * units, units], -1, 1, float32) * units ** -0.5
      b: zeros([6 * units])
    nodes:
      states, last: gru(moveaxis(x, 1, 0), w, r, b, lengths=lengths, reverse=reverse, hidden=hidden, reset_after=true)
    returns: '[moveaxis(states, 0, 1), last]'
