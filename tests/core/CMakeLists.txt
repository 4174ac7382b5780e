ablate_test(core_test SOURCES cores_test.cc exact_spec_test.cc formats_test.cc variants_test.cc
  LIBRARIES ablate_core)
