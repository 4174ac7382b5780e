ablate_folder(client/report USES client/access)

# The page is compiled in, with its modules as one script.
find_program(ABLATE_ESBUILD esbuild REQUIRED)
ablate_files(page_files client/report/page *)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
execute_process(COMMAND ${ABLATE_ESBUILD} main.js --bundle --format=esm --log-level=warning
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/page
  OUTPUT_VARIABLE script COMMAND_ERROR_IS_FATAL ANY)
file(READ page/index.html html)
file(READ page/style.css style)
file(CONFIGURE OUTPUT report_page.inc @ONLY CONTENT [[
constexpr std::string_view kHtml = R"embedded(@html@)embedded";
constexpr std::string_view kStyle = R"embedded(@style@)embedded";
constexpr std::string_view kScript = R"embedded(@script@)embedded";
]])
target_include_directories(ablate_client_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
