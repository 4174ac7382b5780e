set(proto_root ${PROJECT_SOURCE_DIR}/proto)
set(generated_root ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_root})

set(generated "")
foreach(name artifact_service monitor_service sweep_service worker_service)
  set(stem ${generated_root}/ablate/v1/${name})
  set(outputs ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
  add_custom_command(OUTPUT ${outputs}
    COMMAND protobuf::protoc --proto_path=${proto_root}
      --cpp_out=${generated_root} --grpc_out=${generated_root}
      --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
      ${proto_root}/ablate/v1/${name}.proto
    DEPENDS ${proto_root}/ablate/v1/${name}.proto
    COMMENT "Generating code for ${name}.proto" VERBATIM)
  list(APPEND generated ${outputs})
endforeach()

add_custom_target(ablate_proto_sources DEPENDS ${generated})

ablate_precompile(grpc LIBRARIES gRPC::grpc++ protobuf::libprotobuf
  HEADERS <google/protobuf/generated_message_reflection.h> <google/protobuf/message.h>
    <grpcpp/grpcpp.h> <grpcpp/impl/proto_utils.h> <grpcpp/support/method_handler.h>)

# The two sources of one proto are mostly the same headers, so they compile fastest as one.
add_library(ablate_proto STATIC ${generated})
add_dependencies(ablate_proto ablate_proto_sources)
target_include_directories(ablate_proto SYSTEM PUBLIC ${generated_root})
target_link_libraries(ablate_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf Threads::Threads)
ablate_use_precompiled(ablate_proto grpc)
set_target_properties(ablate_proto PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 2)
