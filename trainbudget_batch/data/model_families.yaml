# How each model_type of a Hugging Face config.json is counted, as transformers 5.27 builds it.
#
# A family starts from the one that it is `like`, else from `standard`.
#   reads:     the config's keys for a trait; the first that is there counts. A null there means "none".
#   defaults:  a trait whose keys are not there, as the config class sets it.
#   variants:  further `reads` and `defaults` for a config whose traits match `if`.
# model/parameter_count.py says what each trait means.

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
    defaults: {kv_heads: 8}
  phi3: {}
  qwen2:
    defaults: {kv_heads: 32, qkv_bias: true}
  qwen3:
    reads: &attention_bias {qkv_bias: [attention_bias], output_bias: [attention_bias]}
    defaults: {kv_heads: 32, head_size: 128, shared_qk_norm: true}
  olmo2:
    reads: *attention_bias
    defaults: {full_qk_norm: true}
  cohere:
    reads: {<<: *attention_bias, full_qk_norm: [use_qk_norm]}
    defaults: {tied: true, layer_norms: 1}
  gemma:
    reads: *attention_bias
    defaults: {kv_heads: 16, head_size: 256, tied: true}
  gemma2:
    like: gemma
    defaults: {kv_heads: 4, layer_norms: 4}
  gemma3_text:
    like: gemma2
    defaults: {layers: 26, hidden_size: 2304, heads: 8, ffn_size: 9216, vocab_size: 262208, shared_qk_norm: true}
  gemma3: {text_model: gemma3_text}

  gpt_neox:
    reads: {<<: *attention_bias, kv_heads: [], head_size: []}
    defaults: &classic {gated: false, norm_bias: true, qkv_bias: true, output_bias: true, ffn_bias: true}
  starcoder2:
    reads: {qkv_bias: [use_bias], output_bias: [use_bias], ffn_bias: [use_bias]}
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
        reads: {kv_heads: [num_kv_heads], multi_query: [], layer_norms: [num_ln_in_parallel_attn]}
        defaults: {multi_query: false}

  mixtral:
    reads: &experts
      experts: [num_local_experts, num_experts, n_routed_experts]
      active_experts: [num_experts_per_tok]
      expert_size: [intermediate_size]
    defaults: {kv_heads: 8, experts: 8, active_experts: 2}
  olmoe:
    like: olmo2
    reads: *experts
    defaults: {experts: 64, active_experts: 8}
  gpt_oss:
    reads: {<<: [*experts, *attention_bias]}
    defaults: {kv_heads: 8, head_size: 64, experts: 128, active_experts: 4,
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
    reads: {<<: [*qwen_experts, *attention_bias]}
    defaults: {kv_heads: 4, experts: 128, active_experts: 8, expert_size: 768, shared_qk_norm: true}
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
    defaults: {layers: 48, hidden_size: 5120, heads: 40, kv_heads: 8, head_size: 128, ffn_size: 16384,
               vocab_size: 202048, experts: 16, active_experts: 1, expert_size: 8192, shared_experts: 1}
  llama4: {text_model: llama4_text}
