ablate_test(sweep_test
  SOURCES bad_input_test.cc eval_test.cc own_variant_test.cc plan_test.cc property_test.cc
    resources_test.cc seed_rule_test.cc
  LIBRARIES ablate_sweep ablate_digest)
