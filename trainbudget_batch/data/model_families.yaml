# How each model_type of a Hugging Face config.json is counted, as transformers 5.27 builds it.
#
# A family starts from the one that it is `like`, else from `standard`.
#   reads:     the config's keys for a trait; the first that is there counts. A null there means "none".
#              The keys under `ignored` have no effect in this family.
#   defaults:  a trait whose keys are not there, as the config class sets it.
#   variants:  further `reads` and `defaults` for a config whose traits match `if`.
# model/sizing/parameter_count.py says what each trait means. Which layers have a sliding window follows from `layer_types`;
# without it, all do but the first `full_layers` and each `full_every`th.

# Keys that change the count in some model. A config is refused if its family does not read such a key, unless the value
# is null, one of those listed here, or equal to the trait named here.
unread:
  num_key_value_heads: kv_heads
  head_dim: head_size
  intermediate_size: ffn_size
  attention_bias: qkv_bias
  mlp_bias: ffn_bias
  lm_head_bias: head_bias
  num_local_experts: [0, 1]
  num_experts: [0, 1]
  n_routed_experts: [0]
  moe_num_experts: [0, 1]
  n_shared_experts: [0]
  num_shared_experts: [0]
  shared_expert_intermediate_size: [0]
  shared_intermediate_size: [0]
  first_k_dense_replace: [0]
  decoder_sparse_step: [1]
  moe_layer_freq: [1]
  kv_lora_rank: [0]
  q_lora_rank: [0]
  index_n_heads: [0]
  num_kv_shared_layers: [0]
  attention_head_type: [multihead]
  multi_query: [false]
  multi_query_attention: [false]
  attn_output_gate: [false]
  qk_layernorm: [false]
  use_sliding_window: [false]
  add_cross_attention: [false]
  is_encoder_decoder: [false]
  layer_norm_elementwise_affine: [true]
  _remove_final_layer_norm: [false]
  no_bias: [true]
  attn_config.attn_type: [multihead_attention]
  attn_config.alibi: [true]
  attn_config.qk_ln: [false]
  ffn_config.ffn_type: [mptmlp]
  ffn_config.ffn_hidden_size: ffn_size
  cross_attention_layers: []
  hybrid_override_pattern: []
  block_configs: []

standard:
  reads:
    layers: [num_hidden_layers]
    hidden_size: [hidden_size]
    heads: [num_attention_heads]
    kv_heads: [num_key_value_heads]
    head_size: [head_dim]
    ffn_size: [intermediate_size]
    vocab_size: [vocab_size]
    tied: [tie_word_embeddings]

families:
  llama:
    reads: {qkv_bias: [attention_bias], output_bias: [attention_bias], ffn_bias: [mlp_bias]}
  granite: {like: llama}
  smollm3:
    like: llama
    defaults: {kv_heads: 4, tied: true}
  mistral:
    reads: &window {sliding_window: [sliding_window]}
    defaults: {kv_heads: 8, sliding_window: 4096}
  phi3:
    reads: *window
  olmo2:
    reads: &attention_bias {qkv_bias: [attention_bias], output_bias: [attention_bias]}
    defaults: {full_qk_norm: true}
  qwen2:
    reads: {<<: *window, uses_window: [use_sliding_window], full_layers: [max_window_layers]}
    defaults: {kv_heads: 32, qkv_bias: true, sliding_window: 4096, uses_window: false, full_layers: 28}
  qwen3:
    like: qwen2
    reads: *attention_bias
    defaults: {head_size: 128, shared_qk_norm: true, qkv_bias: false}
  cohere:
    reads: {<<: *attention_bias, full_qk_norm: [use_qk_norm]}
    defaults: {tied: true, layer_norms: 1}
  gemma:
    reads: *attention_bias
    defaults: {kv_heads: 16, head_size: 256, tied: true}
  gemma2:
    like: gemma
    reads: *window
    defaults: {kv_heads: 4, layer_norms: 4, sliding_window: 4096, full_every: 2}
  gemma3_text:
    like: gemma2
    reads: {full_every: [sliding_window_pattern, _sliding_window_pattern]}
    defaults: {layers: 26, hidden_size: 2304, heads: 8, ffn_size: 9216, vocab_size: 262208, shared_qk_norm: true,
               full_every: 6}
  gemma3: {text_model: gemma3_text}

  gpt_neox:
    reads: {<<: *attention_bias, kv_heads: [], head_size: []}
    defaults: &classic {gated: false, norm_bias: true, qkv_bias: true, output_bias: true, ffn_bias: true}
  starcoder2:
    reads: {<<: *window, qkv_bias: [use_bias], output_bias: [use_bias], ffn_bias: [use_bias]}
    defaults: {<<: *classic, kv_heads: 2, tied: true}
  gpt2:
    reads:
      layers: [num_hidden_layers, n_layer]
      hidden_size: [hidden_size, n_embd]
      heads: [num_attention_heads, n_head]
      kv_heads: []
      head_size: []
      ffn_size: [n_inner]
      positions: [max_position_embeddings, n_positions]
    defaults: {<<: *classic, ffn_ratio: 4, positions: 1024, tied: true}
  gpt_bigcode:
    like: gpt2
    reads: {multi_query: [multi_query]}
    defaults: {multi_query: true}
  gptj:
    like: gpt2
    reads: {positions: []}
    defaults: {positions: 0, tied: false, qkv_bias: false, output_bias: false, head_bias: true, layer_norms: 1}
  bloom:
    like: gpt2
    reads: {hidden_size: [n_embed, hidden_size], ffn_size: [], positions: []}
    defaults: {positions: 0, outer_norms: 2}
  opt:
    reads:
      kv_heads: []
      head_size: []
      ffn_size: [ffn_dim]
      positions: [max_position_embeddings]
      embedding_size: [word_embed_proj_dim]
      outer_norms: [do_layer_norm_before]
      qkv_bias: [enable_bias]
      output_bias: [enable_bias]
      ffn_bias: [enable_bias]
    defaults: {<<: *classic, positions: 2048, spare_positions: 2, tied: true}
  mpt:
    reads:
      layers: [num_hidden_layers, n_layers]
      hidden_size: [hidden_size, d_model]
      heads: [num_attention_heads, n_heads]
      kv_heads: []
      head_size: []
      ffn_size: []
      ffn_ratio: [expansion_ratio]
    defaults: {gated: false, ffn_ratio: 4, tied: true}
  falcon:
    reads:
      layers: [num_hidden_layers, n_layer]
      hidden_size: [n_embed, hidden_size]
      heads: [num_attention_heads, n_head]
      kv_heads: []
      head_size: []
      ffn_size: [ffn_hidden_size]
      multi_query: [multi_query]
      qkv_bias: [bias]
      output_bias: [bias]
      ffn_bias: [bias]
      is_parallel: [parallel_attn]
      is_new: [new_decoder_architecture]
    defaults: {gated: false, norm_bias: true, ffn_ratio: 4, tied: true, multi_query: true, is_parallel: true}
    variants:
      - if: {is_new: false, is_parallel: true}
        defaults: {layer_norms: 1}
      - if: {is_new: true}
        reads: {kv_heads: [num_kv_heads], multi_query: [], ignored: [multi_query], layer_norms: [num_ln_in_parallel_attn]}
        defaults: {multi_query: false}

  mixtral:
    reads:
      <<: &experts
        experts: [num_local_experts, num_experts, n_routed_experts]
        active_experts: [num_experts_per_tok]
        expert_size: [intermediate_size]
      sliding_window: [sliding_window]
    defaults: {kv_heads: 8, experts: 8, active_experts: 2}
  olmoe:
    like: olmo2
    reads: *experts
    defaults: {experts: 64, active_experts: 8}
  gpt_oss:
    reads: {<<: [*experts, *attention_bias, *window]}
    defaults: {kv_heads: 8, head_size: 64, experts: 128, active_experts: 4, sliding_window: 128, full_every: 2,
               qkv_bias: true, output_bias: true, ffn_bias: true, router_bias: true, attention_sinks: true}
  qwen2_moe:
    reads:
      <<: &qwen_experts
        <<: *experts
        expert_size: [moe_intermediate_size]
        sparse_step: [decoder_sparse_step]
        listed_dense_layers: [mlp_only_layers]
      shared_expert_size: [shared_expert_intermediate_size]
      qkv_bias: [qkv_bias]
    defaults: {kv_heads: 16, experts: 60, active_experts: 4, expert_size: 1408, shared_expert_size: 5632,
               qkv_bias: true, shared_expert_gate: true}
  qwen3_moe:
    reads: {<<: [*qwen_experts, *attention_bias, *window], uses_window: [use_sliding_window]}
    defaults: {kv_heads: 4, experts: 128, active_experts: 8, expert_size: 768, shared_qk_norm: true,
               sliding_window: 4096, uses_window: false}
  glm4_moe:
    reads:
      <<: &deepseek_experts
        <<: *experts
        expert_size: [moe_intermediate_size]
        shared_experts: [n_shared_experts]
        dense_layers: [first_k_dense_replace]
      qkv_bias: [attention_bias]
      shared_qk_norm: [use_qk_norm]
    defaults: {kv_heads: 8, experts: 128, active_experts: 8, expert_size: 1408, shared_experts: 1, dense_layers: 1}
  deepseek_v2:
    reads:
      <<: [*deepseek_experts, *attention_bias]
      kv_heads: []
      head_size: [qk_nope_head_dim]
      rotary_size: [qk_rope_head_dim]
      value_size: [v_head_dim]
      query_rank: [q_lora_rank]
      kv_rank: [kv_lora_rank]
      ignored: [head_dim, num_key_value_heads]
    defaults: {head_size: 128, rotary_size: 64, value_size: 128, query_rank: 1536, kv_rank: 512,
               experts: 64, expert_size: 1407, shared_experts: 2}
  deepseek_v3:
    like: deepseek_v2
    defaults: {experts: 256, active_experts: 8, expert_size: 2048, shared_experts: 1, dense_layers: 3}
  llama4_text:
    reads:
      <<: [*experts, *attention_bias]
      ffn_size: [intermediate_size_mlp]
      sparse_step: [interleave_moe_layer_step]
      listed_expert_layers: [moe_layers]
      sliding_window: [attention_chunk_size]
      full_every: [no_rope_layer_interval]
    defaults: {layers: 48, hidden_size: 5120, heads: 40, kv_heads: 8, head_size: 128, ffn_size: 16384,
               vocab_size: 202048, experts: 16, active_experts: 1, expert_size: 8192, shared_experts: 1,
               sliding_window: 8192, full_every: 4, chunked_attention: true}
  llama4: {text_model: llama4_text}
