// The keys that are members of Execution. ablate/keys.h says what a row holds.
ABLATE_KEY(train, micro_batch, int64_t, 0, Size(1),
           "Sequences in one pass of one rank; lower it to save memory",
           .by_default = "[chosen for the device](engine.md#the-micro-batch)",
           .always_written = true)
ABLATE_KEY(train, checkpoint_every, int64_t, 0, Count(1), "Steps between checkpoints",
           .by_default = "ten minutes", .always_written = true)
ABLATE_KEY(resources, ranks, int, 1, Size(1, 1 << 16),
           "Processes that train one run together, each in [a slot](scheduling.md#gangs) of its "
           "own. At most `train.batch`, which they need not divide.", .always_written = true)
ABLATE_KEY(resources, threads, int, 0, Size(1, 1 << 12), "Threads of each rank",
           .by_default = "the slot's share of the cores", .always_written = true)
ABLATE_KEY(resources, device, std::string, "auto", OneOf({{"auto"}, {"cpu"}, {"cuda", "gpu"}}),
           "What a run trains on", .always_written = true)
ABLATE_KEY(train, recompute, bool, false, Flag(),
           "The backward pass [runs each layer again](engine.md#recomputation), to save memory")
ABLATE_KEY(train, eval_every, int64_t, 0, Count(1),
           "Steps between points of `val_loss` in the curves; it changes no weight",
           .by_default = "only at the end")
