# `ablate doctor`'s checks.
ablate_sources(sources .)
target_sources(ablate_client PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY ablate_client PROPERTIES UNITY_GROUP doctor)
