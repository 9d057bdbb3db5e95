# The words in up to 30 seconds of speech, by whisper-tiny. In this folder:
#   pip install onnx torch transformers && python export.py whisper
#   tsrun transcribe.yaml -i sound=@speech.wav
#   tsrun batch transcribe.yaml recordings -i language=de
inputs:
  sound: string[]
  language: {type: 'string[]', default: en}
constants:
  vocabulary: {file: whisper/tokenizer.json, raw: true}
  window: 30 * 16000
  end: tokenize("<|endoftext|>", vocabulary, add_special_tokens=false)[0][0]
imports:
  encoder: whisper/encoder.onnx
  decoder: whisper/decoder.onnx
functions:
  goes_on(ids, cache): (ids[-1] != end) & (size(ids) < 448)
  step(ids, cache):                    # The decoder takes one token, and the prompt comes first.
    nodes:
      at: shape(cache)[3]
      logits, grown: decoder(ids[at][None], cache, heard)
    returns: '[concat([ids, argmax(logits, axis=0)[None]], axis=0)[:maximum(size(ids), at + 2)], grown]'
nodes:
  samples: decode_audio(sound, sample_rate=16000, channels=1)[:, 0]
  fits: assert(size(samples) <= window, message="the sound lasts over 30 seconds; cut it into pieces")
  padded: {expr: 'pad(samples, [[0, maximum(window - size(samples), 0)]])[:window]', after: [fits]}
  power: sum(square(stft(reshape(padded, [window]), 400, 160)[:-1]), axis=-1)
  decades: log(maximum(power @ mel_filters(16000, 400, 80), 1e-10)) / log(10.0)
  heard: encoder(transpose(maximum(decades, max(decades) - 8) / 4 + 1)[None])
  prompt: join(["<|startoftranscript|><|", language, "|><|transcribe|><|notimestamps|>"])
  start: tokenize(prompt, vocabulary, add_special_tokens=false)[0]
  tokens, last_cache: while(goes_on, step, [start, heard[:, :, :, :0]])
  text: detokenize(tokens, vocabulary)
outputs: [text]
