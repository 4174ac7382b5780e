// The keys that are members of Recipe. ablate/keys.h says what a row holds.
ABLATE_KEY(train, steps, int64_t, 0, Count(1, int64_t{1} << 36), "The length of a run",
           .by_default = Key::kRequired, .always_written = true)
ABLATE_KEY(train, batch, int64_t, 16, Size(1, 1 << 20), "Sequences in a step, over all ranks",
           .always_written = true)
ABLATE_KEY(train, lr, double, 4e-4, Above(0), "The peak rate", .always_written = true)
ABLATE_KEY(train, warmup, int64_t, std::min<int64_t>(steps / 10, 2000), Count(0),
           "Steps of linear warm-up",
           .by_default = "a tenth of the steps, at most 2,000", .always_written = true)
ABLATE_KEY(train, beta1, double, 0.9, Fraction(), "The first of `betas`",
           .always_written = true, .in_sweep_file = false)
ABLATE_KEY(train, beta2, double, 0.9999, Fraction(), "The second of `betas`",
           .always_written = true, .in_sweep_file = false)
ABLATE_KEY(train, weight_decay, double, 0.1, AtLeast(0), "Not applied to biases or norm gains",
           .always_written = true)
ABLATE_KEY(train, clip, double, 1, AtLeast(0), "The largest gradient norm; 0 turns clipping off",
           .always_written = true)
ABLATE_KEY(train, precision, std::string, "float32",
           OneOf({{"float32", "fp32", "f32"}, {"bf16", "bfloat16"}}),
           "The numbers that the passes compute with", .always_written = true)
ABLATE_KEY(train, optimizer, std::string, "adamw", OneOf({{"adamw"}, {"muon"}}),
           "Muon takes the layers' matrices, and leaves the rest to AdamW")
ABLATE_KEY(train, schedule, std::string, "cosine", OneOf({{"cosine"}, {"wsd"}}),
           "After the warm-up, the rate falls along half a cosine, or stays until the `decay`")
ABLATE_KEY(train, decay, int64_t, schedule == "wsd" ? steps / 5 : 0, Count(0),
           "For `wsd`: the last steps, over which the rate falls in a straight line",
           .by_default = "a fifth of the steps")
