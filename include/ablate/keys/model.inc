// The keys that are members of ModelConfig. ablate/keys.h says what a row holds.
ABLATE_KEY(model, hidden, int64_t, 0, Size(2, 1 << 16), "Width of the residual stream",
           .by_default = Key::kRequired, .always_written = true)
ABLATE_KEY(model, ffn, int64_t, 4 * hidden, Size(1, 1 << 20), "Width of the feed-forward part",
           .by_default = "4 × `hidden`", .always_written = true)
ABLATE_KEY(model, heads, int64_t, 0, Size(1, 1 << 16),
           "`hidden` over `heads` must be a whole, even number",
           .by_default = Key::kRequired, .always_written = true)
ABLATE_KEY(model, kv_heads, int64_t, heads, Size(1, 1 << 16),
           "A smaller divisor of `heads` gives grouped-query attention",
           .by_default = "`heads`", .always_written = true)
ABLATE_KEY(model, context, int64_t, 2048, Size(1, 1 << 20), "Tokens in a sequence",
           .always_written = true)
ABLATE_KEY(model, vocabulary, int64_t, 1, Size(1, 1 << 24), "The tokenizer's number of ids",
           .always_written = true, .in_sweep_file = false)
ABLATE_KEY(model, qk_norm, bool, false, Flag(), "An RMSNorm on Q and K, as in Qwen3",
           .always_written = true)
ABLATE_KEY(model, tie_embeddings, bool, true, Flag(),
           "The output head shares the embedding's weights", .always_written = true)
ABLATE_KEY(model, rope_theta, double, 1e6, Above(0), "Base of the rotary positions",
           .always_written = true)
ABLATE_KEY(model, positions, std::string, "rotary", OneOf({{"rotary", "rope"}, {"none", "nope"}}),
           "With `none`, only the causal mask tells attention the order")
ABLATE_KEY(model, qkv_bias, bool, !qk_norm, Flag(), "Biases in the projections to Q, K and V",
           .by_default = "the opposite of `qk_norm`")
